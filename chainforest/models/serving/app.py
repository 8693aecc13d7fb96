"""The routes. The event loop only moves bytes, so /health answers while the model works."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

from fastapi import FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse
from pydantic import BaseModel, Field
from starlette.requests import ClientDisconnect

from chainforest.data.spelling import quoted
from chainforest.errors import InputError, suggestion
from chainforest.models.serving.answers import Answerer, Options
from chainforest.models.serving.page import POLICY, page
from chainforest.models.serving.rows import RowError
from chainforest.models.serving.schema import answer_content, request_content
from chainforest.versions import library_versions

_JSON = "application/json"


class Refusal(BaseModel):
    detail: str
    row: int | None = Field(None, description="The row at fault, from 1.")
    column: str | None = Field(None, description="The column at fault.")


class _TooLargeError(Exception):
    pass


def make_app(answerer: Answerer, megabytes: float) -> FastAPI:
    limit = f"{megabytes:g} MB"
    version = library_versions()["chainforest"] or "bundle"
    app = FastAPI(title="chainforest", version=version, docs_url=None, redoc_url=None)
    # One thread, since a model's caches and Python's warning filters are shared.
    worker = ThreadPoolExecutor(1, "model")
    html = page(answerer, limit)

    async def answers(request: Request, options: Options) -> str:
        turns = answerer.turns(await _body(request, megabytes * 1e6), options)
        while (text := await asyncio.wrap_future(worker.submit(turns.__next__))) is None:
            if await request.is_disconnected():
                raise ClientDisconnect
        return text

    @app.post(
        "/predict",
        responses={
            200: {"description": "An answer for each row."},
            413: {"description": f"The body is larger than {limit}.", "model": Refusal},
            422: {"description": "A row, the body or a parameter is wrong.", "model": Refusal},
        },
    )
    async def predict(request: Request, asked: Annotated[Options, Query()]) -> Response:
        """Predict a list of rows. The server's flags are the defaults of the parameters."""
        given = asked.model_dump(include=set(request.query_params))
        try:
            body = await answers(request, answerer.defaults.model_copy(update=given))
        except RowError as error:
            return _refusal(str(error), error.row, error.column)
        except InputError as error:
            return _refusal(str(error))
        except _TooLargeError:
            advice = "Send fewer rows at a time, or start the server with a higher --max-body."
            return _refusal(f"The body is larger than {limit}. {advice}", status=413)
        except ClientDisconnect:
            return _refusal("The client left.", status=400)
        except asyncio.CancelledError:  # by uvicorn, when the time to finish is up
            return _refusal("The server is stopping. Send the rows again.", status=503)
        return Response(body, media_type=_JSON)

    @app.get("/health")
    async def health() -> dict[str, str]:
        """Answers once the model is loaded and has predicted an example."""
        return {"status": "ok"}

    @app.get("/", include_in_schema=False)
    @app.get("/docs", include_in_schema=False)
    async def docs() -> Response:
        return HTMLResponse(html, headers={"Content-Security-Policy": POLICY})

    @app.exception_handler(RequestValidationError)
    async def wrong_parameter(_: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        if (name := str(first["loc"][-1])) in Options.model_fields:
            return _refusal(f"The parameter '{name}' is wrong. {first['msg']}.")
        return _refusal(f"{quoted(name)} is no parameter. {suggestion(name, Options.model_fields)}")

    # Added to the finished schema, since FastAPI would drop nulls, and names that start with _sa.
    operation = app.openapi()["paths"]["/predict"]["post"]
    operation["requestBody"] = {"required": True, "content": request_content(answerer)}
    operation["responses"]["200"]["content"] = answer_content(answerer)
    return app


async def _body(request: Request, most_bytes: float) -> bytearray:
    if int(request.headers.get("content-length", 0)) > most_bytes:
        raise _TooLargeError
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > most_bytes:
            raise _TooLargeError
    return body


def _refusal(
    detail: str, row: int | None = None, column: str | None = None, status: int = 422
) -> Response:
    refusal = Refusal(detail=detail, row=row, column=column)
    return Response(refusal.model_dump_json(exclude_none=True), status, media_type=_JSON)
