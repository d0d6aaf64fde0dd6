"""FastAPI: `hookseal.fastapi.mount(app, "/hooks", inbox)`."""

from .starlette import mount

__all__ = ["mount"]
