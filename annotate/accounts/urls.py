from django.contrib.auth import views as auth
from django.urls import URLPattern, URLResolver, path
from rest_framework.routers import SimpleRouter

from annotate.accounts.api import Invitations, People, Tokens
from annotate.accounts.forms import SignInForm
from annotate.accounts.views import account, people
from annotate.web.reveals import reveals_nothing

_sign_in = reveals_nothing(
    auth.LoginView.as_view(template_name="accounts/sign_in.html", authentication_form=SignInForm)
)
pages: list[URLPattern | URLResolver] = [
    path("sign-in/", _sign_in, name="sign-in"),
    path("sign-out/", reveals_nothing(auth.LogoutView.as_view()), name="sign-out"),
    path("join/<slug:secret>/", account.join, name="join"),
    path("account/", account.account, name="account"),
    path("account/tokens/", account.new_token, name="new-token"),
    path("account/tokens/<int:token_id>/revoke/", account.revoke_token, name="revoke-token"),
    path("people/", people.everyone, name="people"),
    path("people/<int:user_id>/", people.change, name="change"),
    path("people/<int:user_id>/reset/", people.reset, name="reset"),
    path("people/links/<int:link_id>/withdraw/", people.withdraw, name="withdraw"),
    path("people/links/<int:link_id>/role/", people.change_invitation, name="change-invitation"),
    path("people/model-raters/", people.add_model_rater, name="add-model-rater"),
]

_router = SimpleRouter()
_router.register("people", People, "person")
_router.register("invitations", Invitations, "invitation")
_router.register("tokens", Tokens, "token")
api: list[URLPattern | URLResolver] = list(_router.urls)
