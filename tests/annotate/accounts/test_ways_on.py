"""An account's pages say what is wrong, and where to go next."""

from django.test import Client

from annotate.accounts import links


def test_a_link_that_does_not_work_says_why(admin):
    path = links.invite("annotator", admin)[1]
    assert "all of it was copied" in Client().get(f"{path[:-3]}/").text
    links.withdraw(links.live_links())
    page = Client().get(path).text
    assert "expired or been withdrawn" in page
    assert ">Sign in</a>" in page


def test_whoever_is_signed_in_is_told_so(admin, pages):
    for address in (links.invite("annotator", admin)[1], "/sign-in/"):
        assert "Go on as <bdi>admin1</bdi>" in pages(admin).get(address).text


def test_the_address_of_a_button_is_no_blank_page(admin, pages):
    for address in ("/account/tokens/", "/sign-out/"):
        response = pages(admin).get(address)
        assert (response.status_code, "press the button again" in response.text) == (405, True)


def test_a_refusal_names_the_role(annotator, pages):
    assert "with the role of annotator" in pages(annotator).get("/people/").text
