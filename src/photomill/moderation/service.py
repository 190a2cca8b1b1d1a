"""Asks the operator's HTTP service. No error repeats the address or the answer, either of which may hold a secret."""

import asyncio
import ssl
from io import BytesIO

import httpx
from PIL import Image
from pydantic import BaseModel, StrictFloat, ValidationError

from photomill.inference.pixels import Bytes
from photomill.moderation.checks import Endpoint
from photomill.moderation.models import Scorer

MAX_ANSWER_BYTES = 65_536


class _Answer(BaseModel):
    scores: dict[str, StrictFloat]


def scorer(endpoint: Endpoint, side: int) -> Scorer:
    trust = httpx.create_ssl_context()

    def score(rgb: Bytes) -> dict[str, float]:
        picture = Image.fromarray(rgb)
        picture.thumbnail((side, side))
        picture.save(jpeg := BytesIO(), "JPEG", quality=90)
        try:
            return _Answer.model_validate_json(asyncio.run(_ask(endpoint, jpeg.getvalue(), trust))).scores
        except TimeoutError:
            raise ValueError(f"it took more than {endpoint.seconds:g} s") from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise ValueError(f"the request failed ({type(error).__name__})") from None
        except ValidationError:
            raise ValueError('its answer is not JSON of the form {"scores": {"label": 0.1}}') from None

    return score


async def _ask(endpoint: Endpoint, jpeg: bytes, trust: ssl.SSLContext) -> bytes:
    """Asynchronous for the sake of one deadline: httpx's own timeouts start again with every byte."""
    headers = {"content-type": "image/jpeg", "accept-encoding": "identity", "user-agent": "photomill"}
    if endpoint.token:
        headers["authorization"] = f"Bearer {endpoint.token.get_secret_value()}"
    async with (
        asyncio.timeout(endpoint.seconds),
        httpx.AsyncClient(verify=trust, timeout=None) as client,
        client.stream("POST", endpoint.url, content=jpeg, headers=headers) as response,
    ):
        if response.status_code != 200:
            raise ValueError(f"it answered with status {response.status_code}")
        body = b""
        async for chunk in response.aiter_raw():
            body += chunk
            if len(body) > MAX_ANSWER_BYTES:
                break
        else:
            return body
    raise ValueError(f"its answer is over {MAX_ANSWER_BYTES:,} bytes")
