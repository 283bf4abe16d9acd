"""The entry point for a WSGI server."""

import gc
import os
from importlib import import_module

from django.core.wsgi import get_wsgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "annotate.settings")
application = get_wsgi_application()

# A full collection stops every request while it walks the libraries' objects, which never die.
import_module("annotate.urls")
gc.freeze()
# At Python's 700, one report sets off a hundred collections that find nothing.
gc.set_threshold(10_000)
