"""Downloading a photo, bounded in size, time and redirects."""

import time
from collections.abc import Collection

import httpx

from photomill.domain.errors import ErrorCode, PhotoError
from photomill.domain.limits import Limits
from photomill.worker.outbound import NotPublic, request

_REDIRECTS = 5
_WORTH_RETRYING = (408, 425, 429)
_CODINGS = ("gzip", "deflate", "br", "zstd")


def fetch(url: str, limits: Limits, networks: Collection[str] | None) -> bytes:
    deadline = time.monotonic() + limits.fetch_seconds
    try:
        for _ in range(_REDIRECTS + 1):
            with request("GET", url, max(deadline - time.monotonic(), 0.001), networks) as response:
                if not response.has_redirect_location:
                    return _body(response, limits)
                url = str(httpx.URL(url).join(response.headers["location"]))
    except NotPublic as error:
        raise PhotoError(ErrorCode.ADDRESS_FORBIDDEN, f"{error}.") from error
    except httpx.TimeoutException as error:
        message = f"The download took more than {limits.fetch_seconds:g} s. Raise fetch_seconds to allow more."
        raise PhotoError(ErrorCode.FETCH_FAILED, message, permanent=False) from error
    except (httpx.InvalidURL, UnicodeError, OverflowError) as error:
        raise PhotoError(ErrorCode.FETCH_FAILED, f"Its URL is not valid: {error}.") from error
    except httpx.HTTPError as error:
        raise PhotoError(ErrorCode.FETCH_FAILED, f"The download failed: {error}.", permanent=False) from error
    raise PhotoError(ErrorCode.FETCH_FAILED, f"Its URL redirects more than {_REDIRECTS} times.")


def _body(response: httpx.Response, limits: Limits) -> bytes:
    if not response.is_success:
        passing = response.is_server_error or response.status_code in _WORTH_RETRYING
        message = f"The server answered {response.status_code} {httpx.codes.get_reason_phrase(response.status_code)}."
        raise PhotoError(ErrorCode.FETCH_FAILED, message, permanent=not passing)
    # A chunk is inflated whole before it can be counted. Only one layer of deflate bounds that, at 1,032 times.
    named = map(str.lower, response.headers.get_list("content-encoding", split_commas=True))
    if (codings := [each for each in named if each in _CODINGS]) not in ([], ["gzip"], ["deflate"]):
        message = f"The server compressed it with {' and '.join(codings[:3])}, though it was asked not to."
        raise PhotoError(ErrorCode.FETCH_FAILED, message)
    limits.check_file_size(int(response.headers.get("content-length", 0)))
    body = bytearray()
    for chunk in response.iter_bytes():
        body += chunk
        limits.check_file_size(len(body))
    return bytes(body)
