"""The forms of the account and people pages."""

from django import forms
from django.contrib.auth.forms import AuthenticationForm, UserCreationForm

from annotate.accounts.links import DEFAULT_DAYS, MAX_DAYS
from annotate.accounts.models import Role, User
from annotate.web.forms import Flag


class SignInForm(AuthenticationForm):
    error_messages = AuthenticationForm.error_messages | {
        "invalid_login": "That name and password match no active account. Capitals matter in both. "
        "If you are sure of them, the account may be deactivated: ask an admin."
    }


class JoinForm(UserCreationForm):  # type: ignore[type-arg]
    class Meta:
        model = User
        fields = ["username"]


class InviteForm(forms.Form):
    note = forms.CharField(label="Who it is for", max_length=150, required=False)
    role = forms.ChoiceField(choices=Role.choices)
    days = forms.IntegerField(
        label="Days valid", min_value=1, max_value=MAX_DAYS, initial=DEFAULT_DAYS
    )


class RoleForm(forms.Form):
    role = forms.ChoiceField(choices=Role.choices)


class PersonForm(forms.Form):
    role = forms.ChoiceField(choices=Role.choices, required=False)
    is_active = Flag(absent=None)


class ModelRaterForm(forms.Form):
    username = forms.CharField(label="Name of the model", max_length=150)


class TokenForm(forms.Form):
    name = forms.CharField(label="What it is for", max_length=100)
    user = forms.ModelChoiceField(User.objects.all(), required=False, widget=forms.HiddenInput)
