"""What both LoRaWAN servers' events share. Each leaves out any field that is zero or empty."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

APPLICATION_PORTS = range(1, 224)

Counter = Annotated[int, Field(ge=0, lt=1 << 32)]


class Event(BaseModel):
    """Protobuf's JSON, in which bytes are base64."""

    model_config = ConfigDict(val_json_bytes="base64")
