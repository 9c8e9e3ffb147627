"""What schemes that look at gallery photos through a backbone share."""

import hashlib
from functools import cached_property

from airglance.features.backbone import Backbone


class Looking:
    """`looks` names what a description holds."""

    backbone: bytes
    looks: str

    @cached_property
    def measures(self) -> str:
        """What a description depends on."""
        return f"{self.looks} {hashlib.sha256(self.backbone).hexdigest()}"

    @cached_property
    def _network(self) -> Backbone:
        return Backbone(self.backbone, threads=1)
