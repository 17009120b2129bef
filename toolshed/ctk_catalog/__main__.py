"""Where both programs start. It imports nothing at first, so that an early Ctrl-C ends quietly."""


def ctk_catalog() -> None:
    _run("main")


def update_catalog() -> None:
    _run("update_catalog")


def _run(command: str) -> None:
    try:
        from . import cli

        getattr(cli, command)()
    except KeyboardInterrupt:
        raise SystemExit(130) from None


if __name__ == "__main__":
    ctk_catalog()
