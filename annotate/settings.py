"""Django's settings. All that an operator may change comes from the environment."""

import logging
import os
from datetime import timedelta
from typing import Any
from urllib.parse import urlsplit

from csp.constants import NONE, SELF

from annotate import environment as read
from annotate.environment import setting
from annotate.home import home_folder, secret_key
from mining import __version__

KEYLORE_HOME = home_folder()
KEYLORE_FILES = setting("KEYLORE_FILES", KEYLORE_HOME / "files", read.folder, "a folder")
KEYLORE_ALLOWED_PATHS = setting(
    "KEYLORE_ALLOWED_PATHS", read.folders(""), read.folders, "a list of folders"
)
KEYLORE_PUBLIC_URL = setting(
    "KEYLORE_PUBLIC_URL", "", read.origin, "an address with no path: https://keylore.example.org"
)
REDIS_URL = setting("REDIS_URL", "", read.redis, "an address such as redis://host:6379/0")
KEYLORE_LEASE_SECONDS = setting("KEYLORE_LEASE_SECONDS", 30.0, read.positive, "a number above 0")
KEYLORE_STALL_SECONDS = setting("KEYLORE_STALL_SECONDS", 7200.0, read.positive, "a number above 0")
KEYLORE_MAX_ATTEMPTS = setting("KEYLORE_MAX_ATTEMPTS", 3, read.count, "a whole number above 0")

DEBUG = setting("KEYLORE_DEBUG", False, read.switch, "true or false")
SECRET_KEY = os.environ.get("KEYLORE_SECRET_KEY") or secret_key(KEYLORE_HOME)

ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]"]
if KEYLORE_PUBLIC_URL:
    _public = urlsplit(KEYLORE_PUBLIC_URL)
    ALLOWED_HOSTS.append(_public.netloc.removesuffix(f":{_public.port}"))
    CSRF_TRUSTED_ORIGINS = [KEYLORE_PUBLIC_URL]
    if _public.scheme == "https":
        SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
        SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = True
        SECURE_REDIRECT_EXEMPT = ["^healthz$"]
        SECURE_HSTS_SECONDS = 365 * 24 * 3600
        SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True

DATABASES: dict[str, dict[str, Any]] = {
    "default": setting(
        "DATABASE_URL",
        {"ENGINE": "django.db.backends.sqlite3", "NAME": str(KEYLORE_HOME / "keylore.sqlite3")},
        read.database,
        "an address such as postgres://user:password@host/keylore",
    )
}
# Opening a connection costs as much as a saved draft, on SQLite too, which reads its schema anew.
DATABASES["default"] |= {"CONN_MAX_AGE": 300, "CONN_HEALTH_CHECKS": True}
if DATABASES["default"]["ENGINE"].endswith("sqlite3"):
    DATABASES["default"]["OPTIONS"] = {
        # A deferred transaction that starts to write fails at once as "locked", whatever the
        # timeout. An immediate one queues instead.
        "transaction_mode": "IMMEDIATE",
        "timeout": 30,
        # Without the last, what is erased could stay readable in the file's free pages.
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA secure_delete=ON",
    }
else:
    # Without these, a server that vanishes is waited for for hours. The address may overrule them.
    _patience = {"connect_timeout": 10, "keepalives_idle": 15, "tcp_user_timeout": 60_000}
    DATABASES["default"]["OPTIONS"] = _patience | DATABASES["default"].get("OPTIONS", {})
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

INSTALLED_APPS = [
    "annotate.web",
    "annotate.figures",
    "annotate.accounts",
    "annotate.runs",
    "annotate.studies",
    "annotate.crowd",
    "annotate.labelling",
    "annotate.rating",
    "annotate.reports",
    "annotate.exports",
    "annotate.analyses",
    "annotate.explorer",
    "annotate.planning",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django.forms",
    "axes",
    "csp",
    "django_filters",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "rest_framework",
]
MIDDLEWARE = [
    "annotate.web.errors.JsonErrorsMiddleware",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "annotate.runs.views.health.HealthMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.auth.middleware.LoginRequiredMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "annotate.crowd.fence.FenceMiddleware",
    "annotate.web.options.IgnoredOptionsMiddleware",
    "annotate.web.errors.UserErrorMiddleware",
    "annotate.studies.views.unblind.BlindMiddleware",
    "axes.middleware.AxesMiddleware",
]
ROOT_URLCONF = "annotate.urls"
WSGI_APPLICATION = "annotate.wsgi.application"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
            "builtins": [
                "django.templatetags.static",
                "django.contrib.humanize.templatetags.humanize",
                "annotate.web.filters",
            ],
        },
    }
]
FORM_RENDERER = "annotate.web.forms.Renderer"
LANGUAGE_CODE = "en-gb"
TIME_ZONE = setting("KEYLORE_TIME_ZONE", "UTC", read.time_zone, "a zone such as Europe/Paris")

STATIC_URL = "/static/"
# Served from the installed apps, so that no collecting step is needed.
WHITENOISE_USE_FINDERS = True
STORAGES = {
    "default": {"BACKEND": "django.core.files.storage.FileSystemStorage"},
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
}
MEDIA_ROOT = KEYLORE_FILES
CACHES = {
    "default": {"BACKEND": "django.core.cache.backends.locmem.LocMemCache"},
    # Files, which every process can read. Keeping one never waits for the database.
    "reports": {
        "BACKEND": "django.core.cache.backends.filebased.FileBasedCache",
        "LOCATION": KEYLORE_HOME / "reports",
        "TIMEOUT": None,
    },
}

CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": [SELF],
        "img-src": [SELF, "data:"],
        "object-src": [NONE],
        "base-uri": [NONE],
        "form-action": [SELF],
        "frame-ancestors": [NONE],
    }
}

AUTH_USER_MODEL = "accounts.User"
AUTHENTICATION_BACKENDS = [
    "axes.backends.AxesStandaloneBackend",
    "django.contrib.auth.backends.ModelBackend",
]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}"}
    for name in ("MinimumLengthValidator", "CommonPasswordValidator", "NumericPasswordValidator")
]
LOGIN_URL = "accounts:sign-in"
LOGIN_REDIRECT_URL = "home"
LOGOUT_REDIRECT_URL = "accounts:sign-in"
# By name, not by address: a whole lab shares one address, and so does everyone behind a proxy.
AXES_LOCKOUT_PARAMETERS = ["username"]
SILENCED_SYSTEM_CHECKS = ["axes.W006"]
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=5)
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_RESET_ON_SUCCESS = True
AXES_DISABLE_ACCESS_LOG = True
AXES_LOCKOUT_TEMPLATE = "accounts/locked.html"
AXES_VERBOSE = False

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "annotate.accounts.authentication.TokenAuthentication",
        "rest_framework.authentication.SessionAuthentication",
    ],
    # The narrowest rule, so that a view that names none is not open by mistake.
    "DEFAULT_PERMISSION_CLASSES": ["annotate.accounts.access.Admins"],
    "DEFAULT_PARSER_CLASSES": [
        "annotate.web.parsers.JSONParser",
        "rest_framework.parsers.FormParser",
        "rest_framework.parsers.MultiPartParser",
    ],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_FILTER_BACKENDS": ["annotate.web.api_filters.Filters"],
    "DEFAULT_PAGINATION_CLASS": "annotate.web.paging.ApiPages",
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "annotate.web.errors.api_exception_handler",
    # `format` is left free for the routes that export.
    "URL_FORMAT_OVERRIDE": None,
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Keylore",
    "DESCRIPTION": "Mine a model's keys, label them and read the results.",
    "VERSION": __version__,
    "SCHEMA_PATH_PREFIX": "/api/v1",
    "SERVE_INCLUDE_SCHEMA": False,
    "COMPONENT_SPLIT_REQUEST": True,
    # Choices stay inline, so that no component's name depends on which others exist.
    "POSTPROCESSING_HOOKS": [],
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
    # A page to read: a request tried there would change a real study, or unblind its sender.
    "SWAGGER_UI_SETTINGS": {
        "supportedSubmitMethods": [],
        "defaultModelRendering": "model",
        "defaultModelExpandDepth": 2,
    },
}

_LOG_LEVEL = setting("KEYLORE_LOG_LEVEL", logging.INFO, read.log_level, "debug, info or warning")
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"}},
    "filters": {"secrets": {"()": "annotate.web.logs.WithoutSecrets"}},
    "handlers": {
        "stderr": {"class": "logging.StreamHandler", "formatter": "plain", "filters": ["secrets"]}
    },
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "annotate": {"level": _LOG_LEVEL},
        "django": {"handlers": [], "level": "WARNING"},
    },
}
