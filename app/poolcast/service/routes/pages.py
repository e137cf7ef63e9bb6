"""The pages for people: Swagger UI, and a plain page for uploading files."""

from importlib.resources import files

from fastapi import APIRouter, Request, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import HTMLResponse, RedirectResponse

router = APIRouter(include_in_schema=False)

STATIC = "/static-offline-docs"
_SWAGGER = {
    "defaultModelsExpandDepth": 0,
    "displayRequestDuration": True,
    "validatorUrl": None,
    "syntaxHighlight": False,  # it freezes the page on a large answer
}
# Swagger puts dozens of options above the files that they are for.
_FILES_FIRST = b"""<style>
.opblock-section:has(> .opblock-section-request-body) { display: flex; flex-direction: column }
.opblock-section > .parameters-container { order: 1; max-height: 22rem; overflow-y: auto }
.parameters-container:has(table)::before { content: "Options: scroll for more"; margin-left: 20px }
</style></head>"""


@router.get("/")
async def home() -> Response:
    return RedirectResponse("docs")


@router.get("/docs")
async def swagger(request: Request) -> Response:
    root = request.scope.get("root_path", "")
    page = get_swagger_ui_html(
        openapi_url=f"{root}/openapi.json",
        title="poolcast",
        swagger_js_url=f"{root}{STATIC}/swagger-ui-bundle.js",
        swagger_css_url=f"{root}{STATIC}/swagger-ui.css",
        swagger_favicon_url=f"{root}{STATIC}/favicon.png",
        swagger_ui_parameters=_SWAGGER,
    )
    return HTMLResponse(bytes(page.body).replace(b"</head>", _FILES_FIRST))


@router.get("/upload")
def upload() -> Response:
    return HTMLResponse(files("poolcast.service").joinpath("upload.html").read_bytes())
