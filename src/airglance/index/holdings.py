"""What is kept in memory of one open index file: its kits, and their galleries ready to search."""

from airglance.core.errors import GalleryError
from airglance.core.work import Progress
from airglance.index import finder, kits, trials
from airglance.index.calibration import Calibration, Judge
from airglance.index.finder import Finder
from airglance.index.kits import StoredKit
from airglance.index.snapshot import Snapshot
from airglance.index.store import Store


class Holdings:
    """If `exhaustive`, its searches score every photo, however many there are."""

    def __init__(self, store: Store, *, exhaustive: bool = False) -> None:
        self.store, self.exhaustive = store, exhaustive
        self._kits: dict[tuple[int, str], StoredKit] = {}
        self._finders: dict[StoredKit, Finder] = {}
        self._ready: dict[StoredKit, tuple[Snapshot, Judge]] = {}
        self._ready_for: tuple[int, int] | None = None

    def every_kit(self) -> dict[StoredKit, bool]:
        """Return each kit, oldest first, and whether it is ready."""
        with self.store.transaction(writes=False):
            rows = self.store.run(
                "SELECT number, id, number IN (SELECT kit FROM calibrations) FROM kits "
                "ORDER BY number"
            )
            self._kits = {
                (number, name): self._kits.get((number, name)) or StoredKit(self.store, number)
                for number, name, _ in rows
            }
            return {self._kits[number, name]: bool(ready) for number, name, ready in rows}

    def live(self, kit: str | None = None) -> list[StoredKit]:
        """Return the kit of this id, or else all that are ready, oldest first."""
        live = {one.kit.id: one for one, ready in self.every_kit().items() if ready}
        if not live:
            raise GalleryError(f"{self.store.path} is unfinished: index its photos again")
        if kit is not None and kit not in live:
            raise GalleryError(f"no kit {kit!r} in {self.store.path}; its kits: {', '.join(live)}")
        return [one for name, one in live.items() if kit in (None, name)]

    def catch_up(self, progress: Progress) -> None:
        """Do whatever enrolling and calibrating the stored photos and kits still lack."""
        every = list(self.every_kit())
        kits.enrol_missing(self.store, every, progress)
        finder.keep_up(self.store, every, progress)
        for kit in every:
            trials.calibrate_if_stale(self.store, kit, progress)

    def prepared(self, kit: StoredKit) -> tuple[Snapshot, Judge]:
        """Return a kit's gallery and its judge. Call it, and use them, within one transaction."""
        if (state := self.store.state()) != self._ready_for:
            self._ready, self._ready_for = {}, state
            self._finders = {
                one: self._finders.get(one) or Finder(self.store, one)
                for one in self._kits.values()
                if not self.exhaustive and finder.suits(self.store, one)
            }
        if kit not in self._ready:
            saved = self.store.value("SELECT arrays FROM calibrations WHERE kit = ?", kit.number)
            snapshot = Snapshot(self.store, kit, self._finders.get(kit))
            calibrated = Calibration.read(saved)
            self._ready[kit] = snapshot, Judge(calibrated, snapshot.crowding(calibrated.strangers))
        return self._ready[kit]
