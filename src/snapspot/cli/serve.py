"""`snapspot serve`."""

import gc
import ipaddress
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated
from urllib.parse import quote, urlsplit

from typer import Option, get_app_dir

from snapspot.cli.console import say
from snapspot.cli.options import ClusterOption, IndexArgument, JobsOption
from snapspot.errors import UsageError

if TYPE_CHECKING:
    from snapspot.server.settings import SyncSource

SHORT_TOKEN = 16


def serve(
    index: IndexArgument,
    host: Annotated[
        str | None, Option(metavar="H", help="The address to listen on.  [default: 127.0.0.1; all with --phone]")
    ] = None,
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="0 picks a free one.")] = 8000,
    phone: Annotated[bool, Option("--phone", help="Serve the local network over HTTPS, and print a QR code.")] = False,
    certificate: Annotated[
        Path | None, Option("--cert", metavar="PEM", exists=True, help="Serve HTTPS with your own certificate.")
    ] = None,
    key: Annotated[Path | None, Option(metavar="PEM", exists=True, help="Its key, if in a file of its own.")] = None,
    create: Annotated[bool, Option("--create", help="Start empty if INDEX does not exist yet.")] = False,
    rotate_token: Annotated[bool, Option("--rotate-token", help="Make a new token and sign everyone out.")] = False,
    public: Annotated[bool, Option("--public", help="Let anyone search, without the token.")] = False,
    public_key: Annotated[
        list[str] | None, Option(metavar="KEY", help="Metadata that visitors may see. Repeatable.")
    ] = None,
    public_rate: Annotated[float, Option(metavar="N", min=0.01, help="Photos a second for each visitor.")] = 10,
    allow_origin: Annotated[
        list[str] | None, Option(metavar="URL", help="A site whose pages may call the API. Repeatable.")
    ] = None,
    max_upload: Annotated[int, Option(metavar="MB", min=1, help="The largest request.")] = 512,
    sync_folder: Annotated[
        Path | None, Option(metavar="DIR", exists=True, file_okay=False, help="The folder that a sync follows.")
    ] = None,
    sync_catalog: Annotated[Path | None, Option(metavar="CSV", exists=True, help="As add's --catalog.")] = None,
    sync_prefix: Annotated[str, Option(metavar="TEXT", help="As add's --prefix.")] = "",
    sync_exclude: Annotated[list[str] | None, Option(metavar="GLOB", help="As add's --exclude.")] = None,
    jobs: JobsOption = None,
    cluster: ClusterOption = None,
) -> None:
    """Serve the HTTP API and the web app."""
    from snapspot.cores import usable_cores
    from snapspot.index import Index
    from snapspot.server import run
    from snapspot.server.settings import MEGABYTE, Settings
    from snapspot.server.tokens import stored_token

    given_token = os.environ.get("SNAPSPOT_TOKEN", "").strip()
    if given_token and rotate_token:
        raise UsageError("the token comes from SNAPSPOT_TOKEN; change it there")
    if not (given_token.isascii() and given_token.isprintable()):
        raise UsageError("SNAPSPOT_TOKEN must be printable ASCII, since it travels in a header")
    if key and not certificate:
        raise UsageError("--key needs --cert")
    if public_key and not public:
        raise UsageError("--public-key needs --public")
    origins = frozenset(map(_origin, allow_origin or ()))
    sync = _sync_source(sync_folder, sync_catalog, sync_prefix, sync_exclude or [])
    state = Path(os.environ.get("SNAPSPOT_STATE") or get_app_dir("snapspot", roaming=False))
    host = host or ("0.0.0.0" if phone else "127.0.0.1")

    with run.listen(host, port) as listener, Index(index, create=create, cluster=cluster) as opened:
        hosts = run.reachable_hosts(host, listener)
        if phone and not certificate:
            certificate = _own_certificate(state, hosts)
        tls = run.Tls(certificate, key) if certificate else None
        if tls:
            tls.check()
        settings = Settings(
            token=given_token or stored_token(state, index, rotate_token),
            public=public,
            public_keys=frozenset(public_key or ()),
            public_rate=public_rate,
            allowed_origins=origins,
            max_upload=max_upload * MEGABYTE,
            jobs=jobs or usable_cores(),
            sync=sync,
        )
        address, port = listener.getsockname()[:2]
        if not tls and not ipaddress.ip_address(address).is_loopback:
            say("Without HTTPS the token crosses the network in the clear and phones withhold the camera: see --phone.")
        if len(settings.token) < SHORT_TOKEN:
            say(f"The token is easy to guess: give it {SHORT_TOKEN} or more random characters.")
        urls = [f"{'https' if tls else 'http'}://{f'[{name}]' if ':' in name else name}:{port}/" for name in hosts]
        # A service's output goes to logs, where a token that its owner already has does not belong.
        to_show = settings.token if not given_token or phone or sys.stdout.isatty() else None
        _announce(urls, to_show, public, phone)
        gc.set_threshold(700)  # Python's own, since a failed request can leave a cycle that holds its photo
        run.run(opened, settings, listener, tls)


def _origin(given: str) -> str:
    """An origin as browsers send it."""
    if given == "*":
        return given
    url = urlsplit(given.strip().lower())
    if url.scheme not in ("http", "https") or not url.netloc or url.path.strip("/") or "*" in url.netloc:
        raise UsageError(f"--allow-origin takes a site, such as https://shop.example, not '{given}'")
    return f"{url.scheme}://{url.netloc.removesuffix(':443' if url.scheme == 'https' else ':80')}"


def _sync_source(folder: Path | None, catalog: Path | None, prefix: str, exclude: list[str]) -> "SyncSource | None":
    from snapspot.server.settings import SyncSource

    if folder is None and (catalog or prefix or exclude):
        raise UsageError("the other --sync options need --sync-folder")
    return SyncSource(folder.absolute(), catalog and catalog.absolute(), prefix, tuple(exclude)) if folder else None


def _own_certificate(state: Path, hosts: list[str]) -> Path:
    from snapspot.server.phone import fingerprint, own_certificate

    path = own_certificate(state, hosts)
    say("The phone will warn about this server's own certificate. Accept it if its SHA-256 is")
    say(fingerprint(path))
    return path


def _announce(urls: list[str], token: str | None, public: bool, phone: bool) -> None:
    # After the #, the token reaches the app but no proxy or log.
    links = [f"{url}#token={quote(token, safe='')}" if token else url for url in urls]
    if phone:
        import segno

        segno.make_qr(links[0]).terminal(sys.stdout, border=2, compact=sys.stdout.encoding.lower() == "utf-8")
    print("Open", "\n  or ".join(links))
    print(f"Token: {token or 'the one in SNAPSPOT_TOKEN'}")
    if public:
        print(f"Give visitors {urls[0]}" + (", not the QR code: it signs in as the owner." if phone else ""))
    sys.stdout.flush()
