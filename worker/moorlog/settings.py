"""Settings, from `MOORLOG_*` variables. A command combines the groups that it needs."""

import os
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Self, TypeVar
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationError,
    model_validator,
)
from solders.keypair import Keypair
from solders.pubkey import Pubkey

from moorlog.chain.keys import load_keypair, parse_pubkey
from moorlog.chain.program import Program
from moorlog.crypto import custody
from moorlog.crypto.keys import MasterKeys
from moorlog.crypto.shares import Shares
from moorlog.crypto.transit import KeyServer
from moorlog.errors import InputError

T = TypeVar("T")


def _parsed_by(parse: Callable[[str], T]) -> PlainValidator:
    def validate(text: str) -> T:
        try:
            return parse(text)
        except InputError as error:
            raise ValueError(error) from None

    return PlainValidator(validate)


def _url(*schemes: str) -> Callable[[str], str]:
    def check(url: str) -> str:
        if not url.startswith(tuple(f"{scheme}://" for scheme in schemes)):
            raise ValueError(f"must begin with {' or '.join(f'{each}://' for each in schemes)}")
        return url

    return check


def _http_url(url: str) -> str:
    _url("http", "https")(url)
    try:
        parts = urlsplit(url)
        is_whole = bool(parts.hostname) and parts.port != 0 and url.isprintable()
    except ValueError:
        is_whole = False
    if not is_whole:
        raise ValueError("needs a valid host and port")
    return url


def private_url(url: str) -> str:
    """An address whose answers nobody on the way can change."""
    parts = urlsplit(_http_url(url))
    if parts.scheme != "https" and parts.hostname not in ("127.0.0.1", "::1", "localhost"):
        raise ValueError("must begin with https://, unless it is on this machine")
    return url


def _list_of(parse: Callable[[str], T]) -> Callable[[str], list[T]]:
    return lambda text: [parse(each.strip()) for each in text.split(",")]


def _member(name: str) -> str:
    if not name or (name != "*" and "*" in name):
        raise ValueError("must be names of members with commas between them, or *")
    return name


def _master_key(text: str) -> bytes:
    if len(text) != 64 or text.strip("0123456789abcdefABCDEF"):
        raise ValueError("must be 32 random bytes, as 64 hex digits")
    return bytes.fromhex(text)


def _jwt_secret(text: str) -> bytes:
    """As a Walrus publisher reads its own."""
    try:
        return bytes.fromhex(text[2:]) if text.startswith("0x") else text.encode()
    except ValueError:
        raise ValueError("must have only pairs of hex digits after 0x") from None


def _key_server(url: str) -> KeyServer:
    return KeyServer.parse(private_url(url))


Address = Annotated[Pubkey, _parsed_by(lambda text: parse_pubkey(text, "the value"))]
Signer = Annotated[Keypair, _parsed_by(load_keypair)]
_PlainKey = Annotated[bytes, _parsed_by(_master_key)]
_SharedKey = Annotated[Shares, _parsed_by(Shares.load)]
KeyServers = Annotated[list[KeyServer], _parsed_by(_list_of(_key_server))]
HttpUrl = Annotated[str, AfterValidator(_http_url)]
_BaseUrl = Annotated[HttpUrl, AfterValidator(lambda url: url.rstrip("/"))]
PrivateUrl = Annotated[str, AfterValidator(private_url)]
Token = Annotated[str, Field(pattern="^[!-~]+$")]
PerMinute = Annotated[int, Field(ge=1, le=60_000_000)]
ArchiveUrl = Annotated[str, AfterValidator(_url("file", "s3"))]
Seconds = Annotated[float, Field(gt=0, le=86_400)]


class SettingsGroup(BaseModel):
    model_config = ConfigDict(
        alias_generator=lambda name: f"MOORLOG_{name.upper()}", frozen=True, defer_build=True
    )

    @classmethod
    def load(cls) -> Self:
        return cls.of(os.environ)

    @classmethod
    def of(cls, variables: Mapping[str, str]) -> Self:
        """Check every setting, and name all the problems at once. An empty one counts as unset."""
        given = {name: value.strip() for name, value in variables.items() if value.strip()}
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            problems = "; ".join(map(_describe, error.errors()))
            raise InputError(problems) from None

    def __repr_args__(self) -> list[tuple[str, Any]]:
        return []  # most settings are secrets, or hold one


def _describe(problem: Mapping[str, Any]) -> str:
    name = problem["loc"][0]
    if problem["type"] == "missing":
        return f"{name} is not set"
    return f"{name}: {problem['msg'].removeprefix('Value error, ')}"


class DatabaseSettings(SettingsGroup):
    database_url: Annotated[str, AfterValidator(_url("postgresql", "postgres"))]


class ScheduleSettings(SettingsGroup):
    sweep_interval: Seconds = 30


class BrokerSettings(ScheduleSettings):
    redis_url: Annotated[str, AfterValidator(_url("redis", "rediss"))]
    audit_interval: Annotated[float, Field(gt=0, le=31 * 86_400)] = 86_400


class NodeSettings(SettingsGroup):
    rpc_url: Annotated[list[str], _parsed_by(_list_of(_http_url))]
    rpc_timeout: Seconds = 10


class RpcSettings(NodeSettings):
    program_id: Address


class ChainSettings(RpcSettings):
    registry: Address

    @property
    def program(self) -> Program:
        return Program(self.program_id, self.registry)


class ArchiveSettings(SettingsGroup):
    archive_url: ArchiveUrl


class OptionalWalrusSettings(SettingsGroup):
    """For a command that needs only one of Walrus's services."""

    walrus_publisher_url: _BaseUrl | None = None
    walrus_aggregator_url: _BaseUrl | None = None
    walrus_node_url: _BaseUrl | None = None
    walrus_jwt_secret: Annotated[bytes, _parsed_by(_jwt_secret)] | None = None
    walrus_epochs: Annotated[int, Field(ge=10, le=53)] = 26
    walrus_owner: Annotated[str, Field(pattern="^0x[0-9a-fA-F]{64}$")] | None = None


class WalrusSettings(OptionalWalrusSettings):
    @model_validator(mode="after")
    def _has_all_of_walrus_or_none(self) -> Self:
        urls = {f"walrus_{each}_url" for each in ("publisher", "aggregator", "node")}
        given = self.model_fields_set & OptionalWalrusSettings.model_fields.keys()
        if given and (lacking := sorted(f"MOORLOG_{each.upper()}" for each in urls - given)):
            raise InputError(f"a replica on Walrus also needs {' and '.join(lacking)}")
        return self


class MetadataSettings(SettingsGroup):
    plain_metadata: Annotated[list[str], _parsed_by(_list_of(_member))] = []


class OptionalMasterKeySettings(SettingsGroup):
    """The master key and the one before it. Each is given as it is, or as shares in custody."""

    master_key: _PlainKey | None = None
    master_key_shares: _SharedKey | None = None
    previous_master_key: _PlainKey | None = None
    previous_master_key_shares: _SharedKey | None = None
    key_servers: KeyServers = []

    @model_validator(mode="after")
    def _gives_each_key_once(self) -> Self:
        for name in ("master_key", "previous_master_key"):
            variable, shares = f"MOORLOG_{name.upper()}", getattr(self, f"{name}_shares")
            if shares and getattr(self, name):
                raise InputError(f"set {variable} or {variable}_SHARES, but not both")
            if shares and not self.key_servers:
                raise InputError(f"{variable}_SHARES needs MOORLOG_KEY_SERVERS")
        return self

    @property
    def has_master_key(self) -> bool:
        return bool(self.master_key or self.master_key_shares)

    def open_master_key(self) -> bytes:
        """Like the two below, it asks the key servers if the key is in custody."""
        if self.master_key_shares:
            return self._recover("MOORLOG_MASTER_KEY_SHARES", self.master_key_shares)
        if self.master_key is None:
            raise InputError("MOORLOG_MASTER_KEY is not set")
        return self.master_key

    def open_previous_master_key(self) -> bytes | None:
        if shares := self.previous_master_key_shares:
            return self._recover("MOORLOG_PREVIOUS_MASTER_KEY_SHARES", shares)
        return self.previous_master_key

    def open_master_keys(self) -> MasterKeys:
        return MasterKeys(self.open_master_key(), self.open_previous_master_key())

    def _recover(self, variable: str, shares: Shares) -> bytes:
        try:
            return custody.recover(shares, self.key_servers)
        except custody.CustodyError as error:
            raise custody.CustodyError(f"{variable}: {error}") from None


class MasterKeySettings(OptionalMasterKeySettings):
    master_key: _PlainKey | None = Field()

    @model_validator(mode="before")
    @classmethod
    def _shares_will_do(cls, given: dict[str, Any]) -> dict[str, Any]:
        """Otherwise the key is required, so that its lack is named along with other problems."""
        has_shares = "MOORLOG_MASTER_KEY_SHARES" in given
        return {"MOORLOG_MASTER_KEY": None} | given if has_shares else given


class VaultSettings(DatabaseSettings, ArchiveSettings, MetadataSettings, MasterKeySettings):
    pass


class AdminSettings(SettingsGroup):
    admin_keypair: Signer


class AuthoritySettings(SettingsGroup):
    authority_keypair: Signer
    next_authority_keypair: Signer | None = None


class InitSettings(VaultSettings, RpcSettings, AdminSettings, AuthoritySettings):
    registry: Address | None = None


class PayerSettings(SettingsGroup):
    payer_keypairs: Annotated[list[Keypair], _parsed_by(_list_of(load_keypair))] = []


class SweepSettings(
    DatabaseSettings, ArchiveSettings, ChainSettings, AuthoritySettings, PayerSettings
):
    rpc_rate: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    # In micro-lamports for each compute unit.
    min_priority_fee: Annotated[int, Field(ge=0)] = 1_000
    max_priority_fee: Annotated[int, Field(ge=0, le=10**10)] = 100_000
    page_size: Annotated[int, Field(ge=1, le=10_000)] = 500
    claim_timeout: Seconds = 20


class WorkerSettings(SweepSettings, BrokerSettings, WalrusSettings):
    metrics_url: HttpUrl = "http://127.0.0.1:9464"


class RecallSettings(SettingsGroup):
    embedding_model: str = "ibm-granite/granite-embedding-107m-multilingual"
    reranker_model: str | None = None
    recall_floor: Annotated[float, Field(ge=-1, le=2)] | None = None
    recall_cache_bytes: Annotated[int, Field(ge=0)] = 512 * 1024 * 1024
    recall_wait: Annotated[float, Field(ge=0, le=600)] = 12


class LlmSettings(SettingsGroup):
    llm_url: HttpUrl | None = None
    llm_model: str | None = None
    llm_api_key: Token | None = None
    llm_timeout: Seconds = 60
    llm_rate_limit: PerMinute = 120
    tenant_llm_rate_limit: PerMinute = 6_000

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if (self.llm_url is None) != (self.llm_model is None):
            raise InputError("set both MOORLOG_LLM_URL and MOORLOG_LLM_MODEL, or neither")
        return self


class McpSettings(SettingsGroup):
    api_url: HttpUrl
    api_key: Token
    rpc_url: Annotated[list[str], _parsed_by(_list_of(_http_url))] = []
    program_id: Address | None = None
    registry: Address | None = None
    owner: Address | None = None


class ApiSettings(VaultSettings, ChainSettings, RecallSettings, LlmSettings):
    api_url: HttpUrl = "http://127.0.0.1:8000"
    public_rpc_url: PrivateUrl | None = None
    max_sign_ups: Annotated[int, Field(ge=0)] = 0
    quota_bytes: Annotated[int, Field(ge=1, lt=2**63)] = 4 * 1024**3
    rate_limit: PerMinute = 6_000
    tenant_rate_limit: PerMinute = 600_000
    sign_in_rate_limit: PerMinute = 300
    session_lifetime: Seconds = 3_600
    oidc_issuer: PrivateUrl | None = None
    oidc_audience: str | None = None
    oidc_jwks_url: PrivateUrl | None = None


class Settings(WorkerSettings, VaultSettings, AdminSettings):
    """All that a local stack knows."""
