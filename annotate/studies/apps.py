from django.apps import AppConfig


class StudiesConfig(AppConfig):
    name = "annotate.studies"

    def ready(self) -> None:
        from annotate.studies.blinding import guard
        from annotate.web.reveals import about_to_reveal

        about_to_reveal.connect(guard)
