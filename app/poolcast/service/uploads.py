"""Tables in requests: the body itself, or the files of a form."""

import re
from collections.abc import Mapping
from pathlib import PurePath
from typing import Annotated, Any

from fastapi import UploadFile
from pydantic import Field
from pydantic.json_schema import SkipJsonSchema
from starlette import datastructures
from starlette.formparsers import MultiPartException, MultiPartParser

from poolcast.contract import media
from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError, quote, suggest
from poolcast.contract.recipe import Recipe
from poolcast.contract.resolving import Accepted, Resolved, resolve
from poolcast.contract.runtime import Runtime
from poolcast.contract.text import from_text
from poolcast.contract.wording import Option
from poolcast.io.files.table import Reader, Source
from poolcast.io.files.unpacking import OPTION_BYTES, check_unpacked
from poolcast.io.tables.mix_ups import read_as
from poolcast.service.bodies import as_utf8
from poolcast.service.calls import Call
from poolcast.service.models import Described
from poolcast.service.negotiation import charset_of

_MOST_FILES = 2_000
_LEFT_EMPTY = (b"", b"string")  # what a browser, and Swagger UI, send where no file was chosen
# What Swagger UI sends as a whole body, with no file or after a change of its type.
_PLACEHOLDER = re.compile(rb'string$|\{\s*"forecasts":\s*\[\s*"string"')

OptionalFile = UploadFile | SkipJsonSchema[None]
ActualsFile = Annotated[
    OptionalFile,
    Field(
        description="series, date, actual, and optionally stockout. Default: the forecasts' own y."
    ),
]
RecipeFile = Annotated[
    OptionalFile, Field(description="A recipe's file, in place of a name in the query.")
]
TermsFile = Annotated[
    OptionalFile, Field(description="A row for each series with its own order terms.")
]


class Form(Described):
    forecasts: list[UploadFile] = Field(description="One table, or one for each member.")


class CombineForm(Form):
    recipe: RecipeFile = None


class OrderForm(Form):
    items: OptionalFile = Field(
        None, description="A row for each series: on_hand, lead_time and so on."
    )
    open_orders: OptionalFile = Field(
        None, description="A row for each delivery on its way: series, quantity, and step or due."
    )
    actuals: OptionalFile = Field(
        None, description="Recent sales, to guide the review: series, date, actual and stockout."
    )
    recipe: RecipeFile = None


class EvaluateForm(Form):
    actuals: ActualsFile = None
    items: TermsFile = None
    recipe: RecipeFile = None


class FitForm(Form):
    actuals: ActualsFile = None
    items: TermsFile = None


class Upload:
    """A request's files, by field."""

    def __init__(self, files: Mapping[str, list[Source]]) -> None:
        self._files = files
        self.forecasts = files.get("forecasts") or [self.required("forecasts")]

    @classmethod
    async def receive(cls, call: Call, form: type[Form]) -> "Upload":
        """A body that is no form is the forecasts."""
        if call.formats.sent != media.FORM:
            body = await call.body()
            return cls(
                {} if _PLACEHOLDER.match(body) else {"forecasts": [Source("forecasts", body)]}
            )
        files: dict[str, list[Source]] = {name: [] for name in form.model_fields}
        for field, file in await _FormParser(call).files():
            if field not in files:
                fix = suggest(field, files) + "; options go in the query"
                raise PoolcastError.of(
                    Code.UNKNOWN_FIELD, "form", f"unknown field {quote(field)}", fix
                )
            content, name = await file.read(), file.filename or field
            await file.close()
            if file.filename or content not in _LEFT_EMPTY:
                charset = charset_of(file.content_type or "")
                files[field].append(Source(name, as_utf8(content, charset, quote(name))))
        return cls(files)

    def names(self) -> dict[str, list[str]]:
        """By field, of the files that have one."""
        named = {
            field: [each.name for each in files if each.name != field]
            for field, files in self._files.items()
        }
        return {field: names for field, names in named.items() if names}

    def optional(self, name: str) -> Source | None:
        return self.required(name) if self._files.get(name) else None

    def required(self, name: str) -> Source:
        if len(files := self._files.get(name, [])) != 1:
            found = f"{len(files)} files" if files else f"no file was chosen for {name}"
            fix = f"Choose one or send it, as with curl -F {name}=@FILE"
            raise PoolcastError.of(Code.INVALID_REQUEST, name, found, fix)
        return files[0]

    def options(self, accepted: Accepted, query: Mapping[str, Any], runtime: Runtime) -> Resolved:
        """Those of the query, and the form's recipe."""
        if file := self.optional("recipe"):
            assert isinstance(file.content, bytes)
            check_unpacked(file.content, runtime, Option("recipe"), OPTION_BYTES)
            with read_as("recipe", file, Reader(runtime)):
                recipe = Recipe.from_json(file.content, PurePath(file.name).stem or "recipe")
            query = {**query, "recipe": recipe}
        return resolve(accepted, from_text(accepted, query), runtime.find_recipe)


class _FormParser(MultiPartParser):
    spool_max_size = 0  # never to disk: they are read whole, and the root may be read-only

    def __init__(self, call: Call) -> None:
        super().__init__(call.request.headers, call.pieces, max_files=_MOST_FILES)
        self._ended = False

    def on_headers_finished(self) -> None:
        # Generated clients may send a file without a name, and Starlette would decode it as text.
        part = self._current_part
        if b"filename=" not in (part.content_disposition or b"filename="):
            part.content_disposition = b'%s; filename=""' % part.content_disposition
        super().on_headers_finished()

    def on_end(self) -> None:
        self._ended = True

    async def files(self) -> list[tuple[str, datastructures.UploadFile]]:
        try:
            parts = (await self.parse()).multi_items()
            if not self._ended:
                raise MultiPartException("it is cut short")
            if any(isinstance(part, str) for _, part in parts):
                raise MultiPartException("a part is not a file")
        except (MultiPartException, ValueError) as error:
            if isinstance(error, PoolcastError):
                raise
            found = f"not a valid form: {str(error)[:200].rstrip('.')}"
            fix = "Send it as curl -F does"
            raise PoolcastError.of(Code.INVALID_REQUEST, "body", found, fix) from None
        return [(field, part) for field, part in parts if not isinstance(part, str)]
