from django.contrib.auth import views as auth
from django.urls import URLPattern, URLResolver, path

pages: list[URLPattern | URLResolver] = [
    path("sign-in/", auth.LoginView.as_view(template_name="accounts/sign_in.html"), name="sign-in"),
    path("sign-out/", auth.LogoutView.as_view(), name="sign-out"),
    path("account/", auth.PasswordChangeView.as_view(), name="account"),
]
api: list[URLPattern | URLResolver] = []
