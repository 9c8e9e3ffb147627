"""The errors that bad input raises. Each message is one line that names the cause."""


class AirglanceError(Exception):
    """Something the caller gave us cannot be used."""


class PhotoError(AirglanceError, ValueError):
    """A photo is missing, broken, too large or of an unknown kind."""


class SettingsError(AirglanceError, ValueError):
    """A name, key or value is not valid."""


class MessageError(AirglanceError, ValueError):
    """A message cannot be searched."""


class FormatError(AirglanceError, ValueError):
    """A file is not the index, kit or model that it was given as."""


class GalleryError(AirglanceError, ValueError):
    """A change to the gallery, or a question to it, cannot be carried out."""


class StorageError(AirglanceError, OSError):
    """A file cannot be read, written or downloaded."""


class ExistsError(StorageError, FileExistsError):
    """Writing would replace a file that the caller did not ask to replace."""


class MissingError(StorageError, FileNotFoundError):
    """A file or folder is not there."""


class NetworkError(AirglanceError, OSError):
    """A server, broker or radio cannot be reached, or refuses what it is sent."""


class BusyError(AirglanceError, RuntimeError):
    """More was asked than a stated limit allows for now. The same may work later."""


class TrainingError(AirglanceError, ValueError):
    """The data cannot be trained on, or training has diverged."""


class ExtraError(AirglanceError, ImportError):
    """An optional part of the package is not installed."""
