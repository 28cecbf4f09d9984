"""The rules that a pull request meets before a person merges it. Nothing here ever merges."""

from .client import GitHub, GitHubError
from .gate import Gate, Resolution
from .proofs import Proof, check_handoff, prove, read_handoff, write_handoff
from .reading import diff_fingerprint
from .records import Actor, Refusal, Roles, Rule, Settings, State, Status, Thread, Unmet
from .review import Finding, Judgement, Reply, Submission, Verdict, judge_thread
from .section import Line, read_verification, update_verification

__all__ = [
    "Actor",
    "Finding",
    "Gate",
    "GitHub",
    "GitHubError",
    "Judgement",
    "Line",
    "Proof",
    "Refusal",
    "Reply",
    "Resolution",
    "Roles",
    "Rule",
    "Settings",
    "State",
    "Status",
    "Submission",
    "Thread",
    "Unmet",
    "Verdict",
    "check_handoff",
    "diff_fingerprint",
    "judge_thread",
    "prove",
    "read_handoff",
    "read_verification",
    "update_verification",
    "write_handoff",
]
