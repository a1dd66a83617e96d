"""What an application that is built on `evolve` needs beside it."""

from typing import Unpack

from stgp.engine.evolve import terminable
from stgp.engine.folder.checkpointer import add_predictions
from stgp.engine.folder.claim import FIT_FILES, require_vacant
from stgp.engine.settings import SearchOptions, Settings
from stgp.storage import StrPath

__all__ = ["add_predictions", "checked_seed", "require_room_for_predictions", "terminable"]


def checked_seed(**settings: Unpack[SearchOptions]) -> int:
    """The seed that `evolve` would use with some settings: the one given, or one drawn now.

    Raises:
        StgpError: If `evolve` would refuse the settings for any problem.
    """
    return Settings.of(settings).seed


def require_room_for_predictions(folder: StrPath, force: bool = False) -> None:
    """Raise `StgpError` unless a run and its predictions could be written to a folder."""
    require_vacant(folder, force, FIT_FILES)
