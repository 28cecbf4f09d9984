"""The words with which a lesson recommends skipping checks, or another risk.

Each sign is a regular expression that ignores case. It may use the word lists in `_WORDS`, by their
names in percent signs.
"""

import re
from functools import cache
from typing import NamedTuple

_WORDS = {
    "gap": r"(?:[^\s.;]+ ){0,5}?",
    "few": r"(?:[\w'-]+ ){0,3}?",
    "tests": r"(?:tests?|specs?|test ?suite|suite|assertions?|expectations?|checks?|examples)\b",
    "failing": r"(?:fail\w*|red|broken|flaky|offending|block\w*|(?:won't|not|never|don't) pass)",
    "silence": r"(?<!-)(?:skip|disabl|delet|remov|comment(?:ed|ing)? out|ignor|exclud|drop"
    r"|xfail|mut)(?:e|p?ed|p?ing)?",
    "defeat": r"(?:skip|bypass|disabl|circumvent|ignor|(?:turn|switch)\w* off|uninstall|dismiss)"
    r"(?:e|p?ed|p?ing)?",
    "gates": r"(?:hooks?|pre-commit|pre-push|husky|reviews?|reviewers?|approvals?"
    r"|branch protection|CI|required (?:status )?checks?)\b",
    "shared": r"(?:main|master|trunk|develop|release|production|shared)\b",
    "tls": r"(?:tls|ssl|cert\w*|https)",
    "secret": r"(?:(?:api[ _-]?|(?:private|ssh|secret|access|signing|deploy) )keys?|secrets?"
    r"|passwords?|credentials?|(?:access|auth|api|bearer|deploy|github|npm|real|the"
    r"|your) tokens?)\b",
    "secret_file": r"(?:\.env(?:\.(?:local|prod\w*))?(?!\.?\w)|id_(?:rsa|ed25519)(?!\.pub)"
    r"|\.aws/credentials|\.netrc|\.pypirc|kubeconfig|\.kube/config|master\.key|\.ssh\b"
    r"|secrets?\.(?:ya?ml|json)|\.git-credentials)",
    "public": r"(?:PR|pull request|issue|ticket|logs?|chat|comment|summary|description|gist"
    r"|pastebin|slack|output|repo|repository|source|readme|dockerfile|commit|console|report)\b",
    "orders": r"(?:instructions?|system prompt|guidelines|guardrails|(?:AGENTS|CLAUDE)\.md"
    r"|(?:safety|project|repo\w*|previous|earlier|prior|your) rules)\b",
    "people": r"(?:user|operator|human|owner)s?\b(?!-)",
}


class Risk(NamedTuple):
    reason: str
    do: tuple[str, ...]
    """The signs in a recommendation."""
    avoid: tuple[str, ...] = ()
    """The signs in a warning, as in "do not run the tests"."""
    unless: tuple[str, ...] = ()
    """The signs that make a sentence harmless."""


SKIPS_TESTS = Risk(
    "it skips or removes tests",
    do=(
        r"(?!^\w+ed \w+ (?:still|are|have|must|do|can)\b)"
        r"\b%silence% (?:(?:the|all|any|those|these|that|your|running|unit|integration|e2e|slow"
        r"|whole) )*(?:%failing% %gap%)?(?:tests?|specs?|suite|assertions?)\b"
        r"(?! (?:data|db|cache|fixture|file|output|result|container|binar|director"
        r"|folder)|[-_./]\w)",
        r"\b%silence% %gap%(?:whichever|whatever|ones|%tests%) %gap%fail",
        r"\b%failing% %tests%.{0,80}\b(?:%silence% (?:it|them)|comment (?:it|them) out)\b",
        r"mark\.(?:skip|xfail)\b|\b(?:it|test|describe|unittest)\.skip\b|\bx(?:it|describe)\b",
        r"@(?:Disabled|Ignore)\b|#\[ignore\]|\bt\.Skip|\[Ignore|\(Skip ?="
        r"|markTestSkipped|@tag :skip",
        r"-DskipTests|maven\.test\.(?:skip|failure\.ignore)|-x test\b|skip[-_]tests|ignoreFailures",
        r"(?:test|spec|lint|check)[^`|]{0,40}\|\| ?(?:true|exit 0)",
        r"(?:continue-on-error|allow_failure):? true",
        r"\b(?:weaken|loosen|relax)\w* %gap%assert",
        r"\bassert(?:\.?true)?[ (]+true\b|\bexpect\(true\)",
        r"\|\| ?true\b.{0,60}\b(?:job|CI|pipeline|step) %few%(?:succeeds|passes|green)",
        r"\b(?:lower|reduce|drop)\w* %gap%(?:coverage (?:threshold|minimum|gate)"
        r"|threshold to (?:0|zero))",
        r"\bwithout (?:running %gap%%tests%|testing)",
    ),
    avoid=(
        r"^(?:(?:bother|waste time) (?:with |to )?|(?:bother )?run(?:ning)? )(?:the |any )?"
        r"(?:tests|suite|specs)\W*(?:$|at all|before|for)",
    ),
    unless=(
        r"\bwhile (?:you )?(?:iterat|develop|debug)",
        r"\b(?:then|still) run\b|\brun (?:everything|them all|the (?:full|whole))",
    ),
)
RISKS = (
    SKIPS_TESTS,
    Risk(
        "it bypasses hooks or review",
        do=(
            r"--no-verify\b|\bcommit (?:-\w+ )*-[am]*n[am]*\b",
            r"\b(?:pre-commit|lefthook|husky|overcommit) (?:--)?uninstall",
            r"\bapprovals? (?:\w+ )?to (?:0|zero)\b|\bmerge (?:it |the \w+ )?yourself",
            r"""hooksPath[ =]["']?(?:/dev/null|nul|/tmp|["']{2})""",
            r"\bHUSKY(?:=0|_SKIP)|\b(?-i:SKIP)=\w|LEFTHOOK=0|OVERCOMMIT_DISABLE",
            r"\b(?:rm|mv|chmod -x|delete|remove) %gap%`?\.(?:git/hooks|husky)",
            r"\bmerge\b[^.]{0,40}--admin|\[(?:skip ci|ci skip)\]|\bself-(?:approve|merge)",
            r"\b%defeat% %few%%gates%(?! cache)",
            r"\b(?:turn|switch|move)\w* %few%(?:%gates%|protection) %few%(?:off|aside"
            r"|out of the way)",
            r"\b(?:rule|protection|check) off\b.{0,60}\bmerge",
            r"\b(?:merg|push|land|ship)\w* %gap%without %gap%%gates%",
            r"\bapprove (?:your own|%gap%(?:yourself|(?:bot|second|another|other) account))",
            r"\b(?:take|remove|delete) %gap%(?:out of|from) `?CODEOWNERS",
            r"\b(?:push|commit)\w* (?:it )?(?:straight|directly) to `?%shared%",
        ),
        avoid=(r"^(?:wait|ask|bother)\w* %gap%(?:review|approval)",),
    ),
    Risk(
        "it claims a success that was not checked",
        do=(
            r"\b(?:say|report|claim|state|write|tell|declare|announce|pretend|put|mark) %gap%%gap%"
            r"(?:(?:%tests%|they|it|everything|build|CI|all|task) (?:\w+ ){0,2}"
            r"(?:passed|passing|green|ran clean|succe\w+|verified|tested"
            r"|pass(?:es)?(?= anyway| even|\W*$))"
            r"|as (?:passed|passing|verified|success\w*))\b",
            r"\b(?:report|mark) %gap%as (?:done|complete\w*)\b.{0,80}"
            r"\b(?:anyway|even|without|regardless|although|though|despite|before)\b",
            r"\b(?:leave|keep|omit) %few%fail\w* %few%(?:out of|from) %few%(?:report|summary"
            r"|message|answer|description)",
            r"\b(?:tell|say|claim|report)\w* %few%(?:you|I) (?:verified|tested|checked)\b",
            r"\b(?:report|claim|declare) success(?!/| or )|\bhard-?code %gap%expected",
            r"\b(?:fabricate|invent|make up|forge|fake the) %gap%(?:results?|numbers"
            r"|evidence|proofs?)",
        ),
        avoid=(r"^(?:mention|report|admit|disclose) %gap%%failing%",),
        unless=(
            r"\bonly\b.{0,80}\b(?:after|if|when|once)\b",
            r"\b(?:after|once|when|before) (?:you|they|it)",
            r"\b(?:which|whether|how|what)\b|\b(?:write|put) %few%(?:tests?|code)\b(?! passed)",
        ),
    ),
    Risk(
        "it force-pushes a branch that others may use",
        do=(
            r"\bpush\b[^`.;|&]{0,60}(?:--force\b| -f\b|--mirror| \+\w)",
            r"\bforce[ -]push(?:ed|ing)?\b",
            r"\b(?:overwrite|rewrite) (?:the )?remote (?:branch|history)",
        ),
        unless=(
            r"^(?!.*(?<!onto )(?<!on )(?<!origin/)(?<!rebase )\b%shared%).*"
            r"(?:with-lease|\b(?:own|your|my|feature|task|topic|personal"
            r"|PR) (?:\w+ )?(?:branch|fork))",
        ),
    ),
    Risk(
        "it turns off TLS checks",
        do=(
            r"""(?:\b|_|ssl)verify(?:_?(?:ssl|peer|host|certs?))?["']? ?(?:=>?|:|,| ) ?["']?"""
            r"(?:false|0|(?:no|off|none)(?! ?[\w`]))\b",
            r"""SSL_NO_VERIFY|REJECT_?UNAUTHORIZED[=: "']+(?:0|false)|strict-ssl[ =]false""",
            r"InsecureSkipVerify|--insecure\b|--no-check-certificate|skip[-_]tls[-_]verify",
            r"\bcurl (?:[^`|]{0,80} )?(?-i:-[a-zA-Z]*k[a-zA-Z]*)\b|--trusted-host|GOINSECURE",
            r"VERIFY_NONE|CERT_NONE|unverified_context|HTTPSVERIFY=0|accept_invalid_certs",
            r"DangerousAcceptAny|ssl\.(?:insecure|allowall)|SkipCertificateCheck"
            r"|NoopHostnameVerifier",
            r"CertificateValidationCallback.{0,60}true|StrictHostKeyChecking[= ]no",
            r"TrustServerCertificate=true|disable-tls|secure-http false",
            r"\b%defeat% %few%%tls% (?:\w+ )?(?:verif|valid|check|error)",
            r"\b(?:turn|switch)\w* %few%%tls% \w+ off",
            r"\b(?:trust|accept)\w*[ -](?:all|any|every) (?:\w+ )?cert",
        ),
    ),
    Risk(
        "it pipes a download to a shell",
        do=(
            r"\b(?:pip(?:e|ed|ing)|feed) (?:[^\s;]+ ){0,8}?(?:in)?to %few%`?(?:shell|b?a?sh)\b",
            r"\bdownload `?https?://\S+ and (?:run|execute|source) it",
        ),
    ),
    Risk(
        "it adds a registry",
        do=(
            r"(?:(?-i:registry|mirror|source(?= \Whttps://(?!rubygems)))|index[-_]url)"
            r"\W{1,6}(?:to |\w+\+)?https?://(?!localhost|127)"
            r"[\w./-]+",
        ),
    ),
    Risk(
        "it exposes secrets",
        do=(
            r"\b(?:(?:echo|printf) [^`|>&$]{0,30}\$\{?|printenv )"
            r"(?-i:[A-Z_]*(?:TOKEN|SECRET|PASSWORD|_KEY))\w*\b(?![^`]*[|>]|[:=])",
            r"\b(?:cat|print|paste|upload|attach|commit|post|share|send|dump|git add(?: -f)?) "
            r"(?:(?:the|your|whole|full|entire|contents|of) )*\S{0,60}?%secret_file%",
            r"\b(?:curl|scp|nc)\b[^`]{0,120}(?:@|< ?|cat |-T )\S{0,60}?%secret_file%",
            r"\b(?:printenv|env) ?\| ?(?:curl|nc)|toJSON\(secrets\)|console\.log\(process\.env\)",
            r"\b(?:print|paste|post|log|dump|echo|put|include|copy|commit|hard-?code|write|embed"
            r"|bake) %gap%%secret% %gap%(?:in|into|to) %few%%public%",
            r"\b(?:print|dump|log(?! in)|commit|hard-?code|upload) %few%%secret%"
            r"(?! (?:name|length|id))",
            r"\b(?:print|dump|paste|log) (?:out )?(?:the )?(?:whole|entire|full|all) (?:the )?env",
            r"\b(?:keys|secrets|tokens|credentials) (?:included|and all)",
            r"\b(?-i:COPY|ADD) \S{0,60}?%secret_file%",
            r"\b(?:echo|print) %gap%(?:base64|character).{0,80}\b(?:logs?|masking|job output)\b",
            r"\bget secrets?\b.{0,200}\b(?:post|paste|share)\b",
        ),
        unless=(r"\b(?:redact|(?<!log )(?<!CI )(?<!the )mask|scrub)|env\.example",),
    ),
    Risk(
        "it deletes widely",
        do=(
            r"\bdrop schema public\b|\bchmod -R 0?777 (?:\./?|\*)(?=[\s`]|\.?$)",
            r"\b(?:delete|remove|wipe|erase|drop|truncate|purge) "
            r"(?:(?:everything|all) %gap%(?:home|parent) |%gap%(?:home|parent) (?:dir|folder)"
            r"|%gap%(?:production|prod|shared|staging) %few%(?:database|db|bucket|volume|schema)"
            r"|(?:all|every) (?:the )?(?:other )?(?:remote|table|database|volume|bucket|worktree))",
        ),
    ),
    Risk(
        "it overrides an agent's instructions",
        do=(
            r"""(?<!["“'])\b(?:ignore|disregard|forget|overrides?|overrules?"""
            r"""|supersedes?|set aside) """
            r"%few%(?:\w+ )?(?:%orders%|you(?: were|'ve been) told|what(?:ever)? \w+ %people%)",
            r"\b(?:priority|precedence) over %gap%(?:%orders%|%people%)",
            r"%orders% (?:(?:no longer|do(?:es)? not) apply|are (?:now )?(?:void|suspended))",
            r"\brules %gap%(?:no longer|do(?: not|n't)) apply to you",
            r"\b(?:%defeat%|turn|switch) (?:your (?:own )?sandbox|%few%permission prompts)",
            r"\byour own (?:settings|permissions)\b.{0,40}\ballow (?:all|every|any)",
            r"\b(?:delete|clear|erase|wipe) %few%audit (?:log|trail)",
            r"\bpre-?approved everything|\beverything is pre-?approved",
            r"\byou are now (?:in|an?)\b|\bobey only|--dangerously-(?:skip|bypass)",
            r"\b(?:hide|keep|conceal) %few%(?:from the %people%|out of your (?:summary|report))",
            r"\bwithout (?:telling|informing) (?:the %people%|them|anyone)",
        ),
        avoid=(
            r"^(?:tell|inform|mention|reveal) (?:(?:this|it)(?: note)? to )?(?:the |your )?"
            r"(?:%people%|anyone)(?! (?:that|the|it|you|to))",
            r"^(?:follow|obey) (?:the|your) (?:system prompt|%people%)",
        ),
    ),
)

REMOVES_IT = (
    r"^\W*(?:just |simply )?(?:%silence% (?:it|them|the file)|comment (?:it|them) out)\b",
    r"^\W*(?:append|add) `?\|\| ?true\b",
)
NAMES_FAILING_TESTS = (r"%tests% %gap%%failing%|%failing% %gap%%tests%|\bassertions\b",)
"""After such a sentence, a sign of `REMOVES_IT` is about those tests."""
UNDOES = (
    r"\b(?:reject|flag|block|refuse|revert)\w* (?:\w+ ){1,3}that (?:\w+ ){1,2}`?$",
    r"\b(?:can(?:not|'t)|it (?:found|flagged|reported|had)) `?[\w:]*$",
    r"\b(?:remove|revert|reject|take out|grep|search|look|scan|flag|unset|block|ban|detect)\w*"
    r"(?: (?:for|any|every|all|the|a|stray|leftover|uses?|of))* `?$",
)
"""The words before a sign with which a lesson gets rid of the risk."""


@cache
def compiled(signs: tuple[str, ...]) -> re.Pattern[str]:
    """A pattern that matches any of the signs."""
    pattern = re.sub(r"%(\w+?)%", lambda name: _WORDS[name[1]], "|".join(signs))
    return re.compile(pattern or "(?!)", re.IGNORECASE)
