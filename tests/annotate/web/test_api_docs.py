def test_the_reference_has_every_route_and_loads_nothing_from_elsewhere(
    transactional_db, live_server, new_page
):
    page, asked = new_page(live_server.url), []
    page.on("request", lambda request: asked.append(request.url))
    page.goto("/api/docs/")
    schema = page.request.get("/api/schema/", headers={"accept": "application/json"}).json()
    routes = page.locator(".opblock-summary")
    routes.first.wait_for()
    listed = routes.evaluate_all(
        "all => all.map(one => [one.querySelector('.opblock-summary-method').textContent,"
        " one.querySelector('[data-path]').dataset.path])"
    )
    every = [[method.upper(), path] for path, found in schema["paths"].items() for method in found]
    assert sorted(listed) == sorted(every)

    page.locator('[data-path="/api/v1/labelling/assignments/{public_id}/submit/"]').click()
    page.get_by_text("A stale one gets 409.").wait_for()
    assert all(url.startswith((live_server.url, "data:")) for url in asked)
