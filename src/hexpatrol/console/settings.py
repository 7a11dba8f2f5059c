"""Where the console listens, and what lies under its map."""

import ipaddress
import re
import ssl

from pydantic import Field, field_validator, model_validator

from hexpatrol.errors import UserError, require_extra
from hexpatrol.settings import Settings
from hexpatrol.world.scenario import File

LOOPBACK = "127.0.0.1"
_TILES = re.compile(r"(https?://[\w.-]+(:\d{1,5})?)/[^\s\"<>]*", re.ASCII)


class ConsoleSettings(Settings):
    host: str = Field(
        LOOPBACK,
        pattern="^[A-Za-z0-9.:_-]{1,253}$",
        description="Address or name to listen on. Any but loopback needs a certificate.",
    )
    port: int = Field(0, ge=0, le=65_535, description="Port to listen on; 0 is any free one.")
    certificate: File | None = Field(None, description="TLS certificate (PEM).")
    private_key: File | None = Field(None, description="Its key, unless that is in the same file.")
    secrets: File | None = Field(
        None, description="Keep the links and the panel's token in this file, for the next start."
    )
    orthophoto: File | None = Field(None, description="GeoTIFF to show under the map.")
    tiles: str | None = Field(
        None, description="Online map tiles, as https://HOST/{z}/{x}/{y}.png. Default: none."
    )
    attribution: str | None = Field(
        None, max_length=200, description="The credit that those tiles must be shown with."
    )

    @field_validator("tiles")
    @classmethod
    def _check_tiles(cls, url: str | None) -> str | None:
        fields = sorted(re.findall("{(.*?)}", url or ""))
        if url is not None and not (_TILES.fullmatch(url) and fields == ["x", "y", "z"]):
            raise ValueError("give an address such as https://HOST/{z}/{x}/{y}.png")
        return url

    @model_validator(mode="after")
    def _check_reach(self) -> "ConsoleSettings":
        if not (self.certificate or self._is_loopback()):
            raise ValueError(
                f"host: other computers can reach {self.host}, so it needs TLS: give a certificate"
            )
        if self.private_key and not self.certificate:
            raise ValueError("private_key: give its certificate too")
        return self

    def _is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    @property
    def tile_origin(self) -> str:
        return match[1] if (match := _TILES.fullmatch(self.tiles or "")) else ""

    def check_files(self) -> None:
        self.tls()
        if self.orthophoto:
            from hexpatrol.console.backdrop import open_orthophoto

            open_orthophoto(self.orthophoto).close()

    def tls(self) -> ssl.SSLContext | None:
        if self.certificate is None:
            return None
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        try:
            context.load_cert_chain(self.certificate, self.private_key, password=str)
        except OSError as error:
            unfit = "not a PEM certificate with its unencrypted key"
            cause = unfit if isinstance(error, ssl.SSLError) else error.strerror
            files = " and ".join(str(each) for each in (self.certificate, self.private_key) if each)
            raise UserError(f"{files}: {cause}") from None
        return context


def require_console() -> None:
    require_extra("flight", "aiohttp", "xstatic")
