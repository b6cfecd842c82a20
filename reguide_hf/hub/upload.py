"""The one way by which files reach the Hub: a list of them, in one commit."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi
from huggingface_hub.utils import validate_repo_id

from .signing import CARD_FILE, is_generated

Files = Mapping[str, Path | bytes]
"""Contents by their path in the repo."""


@dataclass(frozen=True)
class Push:
    """What was sent, or in a dry run what would be.

    Attributes:
        files: Sizes in bytes, by path in the repo.
        private: Whether the repo is. A push never changes that.
        url: None in a dry run, which does not ask the Hub and so lists nothing as removed or kept.
        removed: Files of an earlier push that this one made stale.
        kept_card: The repo has a card that someone wrote or edited, which a generated one does not replace.
    """

    repo_id: str
    files: dict[str, int]
    private: bool
    url: str | None = None
    removed: tuple[str, ...] = ()
    kept_card: bool = False


def check_repo_id(repo_id: str) -> None:
    validate_repo_id(repo_id)
    if "/" not in repo_id:
        raise ValueError(f"{repo_id!r} names no owner. Give the repo as OWNER/NAME.")


def with_owner(repo_id: str, token: str | None, dry_run: bool) -> str:
    """A bare name is the logged-in user's, as in transformers."""
    validate_repo_id(repo_id)
    if "/" in repo_id:
        return repo_id
    if dry_run:
        return f"USER/{repo_id}"
    with _opening(repo_id):
        return f"{HfApi(token=token).whoami()['name']}/{repo_id}"


def open_repo(repo_id: str, repo_type: str, private: bool, token: str | None) -> tuple[str, Any]:
    """The repo's URL and description. It is made if need be, and refused if it is public and should not be."""
    hub, sdk = HfApi(token=token), "gradio" if repo_type == "space" else None
    with _opening(repo_id):
        url = hub.create_repo(repo_id, repo_type=repo_type, private=private, exist_ok=True, space_sdk=sdk)
        repo = hub.repo_info(repo_id, repo_type=repo_type)
    if private and not repo.private:
        raise ValueError(f"{repo_id} is public, so nothing was sent. Give another name, or --public (private=False).")
    return str(url), repo


def upload(
    files: Files,
    repo_id: str,
    repo_type: str,
    *,
    replaces: Sequence[str],
    private: bool = True,
    dry_run: bool = False,
    token: str | None = None,
    commit_message: str | None = None,
) -> Push:
    """Commit `files`, and remove the repo's other files that match a pattern in `replaces`."""
    check_repo_id(repo_id)
    private = private is not False  # transformers spells its default None
    sizes = {name: len(file) if isinstance(file, bytes) else file.stat().st_size for name, file in files.items()}
    push = Push(repo_id, dict(sorted(sizes.items())), private)
    if dry_run:
        return push

    hub, (url, repo) = HfApi(token=token), open_repo(repo_id, repo_type, private, token)
    present = hub.list_repo_files(repo_id, repo_type=repo_type, revision=repo.sha)
    stale = [name for name in present if name not in files and any(fnmatchcase(name, kind) for kind in replaces)]
    kept_card = False
    if CARD_FILE in present and is_generated(_text(files[CARD_FILE])):
        card = hub.hf_hub_download(repo_id, CARD_FILE, repo_type=repo_type, revision=repo.sha)
        kept_card = not is_generated(_text(Path(card)))
    sent = {name: size for name, size in push.files.items() if not (kept_card and name == CARD_FILE)}
    hub.create_commit(
        repo_id,
        [*(CommitOperationAdd(name, files[name]) for name in sent), *map(CommitOperationDelete, stale)],
        repo_type=repo_type,
        commit_message=commit_message or "Upload with reguide_hf",
        parent_commit=repo.sha,
    )
    return replace(push, files=sent, private=bool(repo.private), url=url, removed=tuple(stale), kept_card=kept_card)


@contextmanager
def _opening(repo_id: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the HTTP client's errors share no base with OSError
        raise OSError(
            f"{repo_id} could not be opened on the Hub: {str(error).rstrip('.')}. Check the name and the network, and "
            "log in with a token that may write: `hf auth login`."
        ) from error


def _text(file: Path | bytes) -> str:
    return file.decode() if isinstance(file, bytes) else file.read_text(encoding="utf-8-sig")
