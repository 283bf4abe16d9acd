"""The errors that are meant for people."""


class UserError(Exception):
    """A problem that the user can put right. The message names the cause, in plain words.

    The command line prints it with no traceback, the API answers 400 with it, a page shows it,
    and a job that raises it fails at once instead of being tried again.
    """


class PassingError(UserError):
    """It may mend itself, or spare another machine, so a job that raises it is tried again."""
