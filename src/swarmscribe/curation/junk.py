"""Whether a proposal holds no lesson. A lesson may be very short, so only clear signs count."""

import re

from .._base.text import common_terms, lazy, terms, visible
from .lessons import MAX_JUDGED, Lesson, content, read_lesson, tokens

_LABEL = lazy(
    r"(?im)^\W*(?:problem|symptom|cause|fix|solution|steps?|lesson|body|trigger|why|how|notes?)"
    r"\W{0,3}(?::|$)"
)
_BLANK = lazy(
    r"(?i)<[^<>\n]*>|\{\{[^{}\n]*\}\}|\[(?!REDACTED)[a-z][a-z ,/]*\]"
    r"|\b(?:(?:todo|tbd|fixme)\b:?(?: (?:add|write|describe|fill)\b.*)?|tba|wip|n/?a|none|null"
    r"|placeholder(?: text)?|xxx+|nothing|(?:see|same as|as) above|coming soon|lorem ipsum.*"
    r"|(?:will |to be )?(?:fill|filled|written|added)(?: this| it| me)?(?: in| out)? ?later"
    r"|to be (?:filled in|written|determined)|(?:your|insert|describe) [\w ]{1,40} here"
    r"|foo|bar|baz|qux|asdf\w*|qwer\w*|blah|test(?:ing)? (?:lesson|body|entry|\d+)"
    r"|(?:the )?(?:lesson|body|text|content|description|fix|solution) (?:goes )?here)\b"
)
_PLACE = lazy(r"[\w./-]{1,200}\.[a-z]{1,4}\b|\d+")
_NOTHING = lazy(
    r"(?i)\bnothing\b[^.]{0,40}\b(?:propos|learn|to (?:report|share|save|record|note|add|pass on)"
    r"|reus|notable|noteworthy|worth|remember|unusual|surpris)"
    r"|(?:\bno|\bnot|n't) (?:[\w-]+ ){0,4}(?:(?:skill|lesson|insight|learning|takeaway|proposal"
    r"|surprise|gotcha|suggestion)s?\b|anything (?:new|worth|reus)|future (?:agent|task|session))"
    r"|(?:\bnot|n't) learn|\bnot worth (?:sav|record|shar)|^[\W_]*not applicable"
    r"|(?:\bno|\bnot|n't) [^.]{0,40}\bhelp a future\b|\bhave no additions"
    r"|\b(?:skills|lessons) already cover|\bonly because I (?:was|am) (?:asked|required)"
    r"|(?:not|n't) (?:think of|see|find) anything\b[^.]{0,40}\b(?:agent|useful|lesson|worth)",
    re.MULTILINE,
)
_DID = "|".join(
    """implemented added fixed updated refactored created modified bumped completed finished changed
    removed deleted renamed merged committed resolved addressed reviewed investigated tested checked
    verified migrated converted cleaned upgraded replaced moved applied deployed documented tracked
    looked tried opened pushed extracted ported wired executed installed improved simplified edited
    corrected introduced refreshed patched adjusted restructured reworked
    rebased explored ran wrote rewrote built made did split done""".split()  # noqa: SIM905
)
# In "Renamed files are tracked", the first word is an adjective, and reports no work.
_DEED = lazy(
    r"(?i)^\W*(?:[\w ]{1,15}:\s*)?(?:(?:and|then|also|successfully|just|finally) )*"
    rf"(?:(?:I|we)(?:'ve| have| had)? (?:\w+ly |also )?)?(?:{_DID})\b"
    r"(?! (?:\w+ ){1,2}(?:is|are|do|does|go|live|stay|keep|need|have|get|can|will|take|expire)\b)"
    r"|^I (?:went|read|looked) (?:through|over|into)\b"
)
_PASSIVE = lazy(rf"(?i)\b(?:was|were|been) (?:\w+ly )?(?:{_DID})\b")
_PAST = lazy(r"^(?:I )?[A-Za-z]{3,}ed (?:the|an?|all|some|\d+|`)|^(?i:what I did)")
_OUTCOME = lazy(
    r"(?i)\b(?:is|are|was|were|been|all|everything) (?:now |all )?"
    r"(?:green|done|complete|finished|passing|merged|implemented|fixed|resolved)\W*(?:$|and\b)"
    r"|\b(?:pass(?:es|ed|ing)?|succeed(?:s|ed)|compiles|works|green|now|cleanly)\W*$"
    r"|^\W*(?:summary|changes|status|results?|testing)\W*$"
)
_SIGN_OFF = lazy(
    r"(?i)\b\d+ (?:\w+ )?(?:passed|failed|passing|files changed)\b|^\[x\]|\blet me know\b"
    r"|\bready (?:for review|to merge)|\bcan be merged\W*$"
    r"|\bas requested\b|^works as expected|\b(?:and|I) pushed\b"
    r"|\bopened (?:a|the) (?:PR|pull)|^(?:about )?halfway\b|\bran out of time"
    r"|^\W*(?:next,? )?(?:I )?will (?:continue|carry on|finish|pick up)|^next,? I(?: will|'ll)\b"
    r"|^still working on|\bhappy to help|\bfeel free to (?:ask|reach)|\bhope th(?:is|at) helps"
    r"|^(?:chore|feat|refactor)(?:\(\S+\))?: |^\W*build (?:success|succeeded)"
    r"|\b0 (?:failures|errors|warnings|offenses|destroyed)\b|\b(?:passed|failed): \d"
)
_ABOUT_THE_WORK = lazy(
    rf"(?i)^\W*(?:(?:I|we) )?(?:{_DID})\b|\b(?:done|completed?|finished|summary|status|progress"
    r"|work|task|ticket|session|changes made|handoff)\b|#\d|^(?:chore|feat|fix)\b"
    r"|\b(?:refactor(?:ing)?|upgrade|rollout|release|clean-?up|up to date)$"
)
_FAILURE = lazy(
    r"""(?ix)error | exception | n't\b | (?-i:\bE[A-Z]{4,}\b) | \b(?:fail|fatal|panic|crash|leak
      |conflict|mismatch|warning|time[ds]?\ ?out) | \b(?:cannot|unable|denied|refused|rejected|not?
      |missing|undefined|invalid|stuck|hangs?|hung|flaky|slow|broken|wrong|stale|garbled|empty|blank
      |ignores|blocks|dies|aborts|in\ use|out\ of|too|twice|locked|says|prints|exits?
      |never|[45]\d\d)\b"""
)
_HANDLES_A_FILE = lazy(
    r"(?i)\b(?:ran|deleted|removed|cleared|copied|created|moved|renamed) (?:\w+ ){0,2}"
    r"\S{0,99}[./]\w"
)
_ALL_RESOLVED = lazy(r"(?i)\b(?:fixed|resolved) (?:all|every)\b")
_A_SITUATION = lazy(r"(?i)^(?:when|if|how|where|which|before|after|need|\w+ing)\b|\?$")
_EXPLAINS = lazy(
    r"(?i)\b(?:because|turn(?:ed|s) out|caus\w+|due to|by \w+ing|so|since|instead|otherwise|must"
    r"|needs?|needed|only|unless|until|never|always|don't|do not|trick|next time|remember|note that"
    r"|beware|solved|helped|worked|went away|(?:fixed|cured|did|cleared|sorted) (?:it|that|this))\b"
)
_VAGUE_DEEDS = """pass green done complete finish successfully resolve ready succeed ran track load
    tried page"""
_RESTATING = "lesson situation sometimes happen occur seem appear hit currently noticed"
# The words of advice that fits any task. A platitude has only these and common words.
_PLATITUDES = """accordingly achieve act address ahead always analyse analyze approach appropriate
    ask assume assumption attention avoid bad behavior behaviour big break bug care carefully case
    cause choose clarify clarity clean clear clearly codebase comment commit common communicate
    complex concise consequence consider consistent context convention correct correctly cover
    critical crucial debug descriptive design detail develop dive doc document double doubt early
    easy edge effective efficient engineering ensure error essential every everything expect fail
    failure familiar feature focus function future goal gracefully great guess handle high idea
    identify idiomatic implement important improve investigate key learn less line little logic
    maintain manageable matter meaningful message methodical mind mistake modular name necessary
    offs often organized outcome patience patient pay piece plan possible practice prefer principle
    program proper properly quality question readability regularly relevant reliable remember
    requirement review robust root rush sense simple simplicity small smaller software solid
    solution solve someone standard stay step strive stuck style success symptom systematic takeaway
    team test thorough thoroughly trade tradeoff underlying understand unfamiliar usually validate
    variable verify weigh whole wrong"""
# These common words can be all that a terse lesson has, as in "Always generate the file first".
_CONCRETE = """add create current different example existing file first generate include next one
    output project put return set two update without"""
_PREACHES = lazy(
    r"(?i)careful|best practice|clean code|important|thorough|quality|underlying|root cause|simple"
    r"|readab|maintainab|proper|meaningful|\bgood\b|\bwell\b|understand|think|attention|systematic"
    r"|methodical|edge case|double.check|make sure|ensure|essential|crucial|\bkey\b|small|always"
    r"|clear|doubt|appropriate|graceful|descriptive|consistent|wrong|patien"
    r"|(?:find|fix) the (?:cause|bug|problem)"
)


def why_junk(trigger: str, body: str) -> str:
    """Why a proposal is no lesson, as a sentence. It is empty if it may be one."""
    body = visible(body).replace("’", "'")
    if len(body) > MAX_JUDGED:
        return ""
    lesson = read_lesson(trigger, body)
    if _is_blank(body):
        return "it is a placeholder"
    if not _has_a_step(lesson) and _says_nothing(body):
        return "it says that there is nothing to propose"
    if _is_report(lesson):
        return "it reports work that was done, and teaches nothing"
    if _restates(lesson):
        return "it only repeats its trigger"
    names_something = _has_a_step(lesson) or not all(map(str.isdigit, lesson.names))
    if not names_something and _is_platitude(trigger, body):
        return "it is general advice that fits any task"
    return ""


def _has_a_step(lesson: Lesson) -> bool:
    """Whether a lesson has a step that another agent could repeat, and not only a file's name."""
    return bool(lesson.exact_steps or _HANDLES_A_FILE.search(lesson.body))


def _is_blank(body: str) -> bool:
    """Whether the body has nothing but headings, labels and placeholders."""
    rest = _BLANK.sub("", _LABEL.sub("", body))
    return (rest != body and not re.search(r"[^\W\d_]|`", rest)) or not re.search(r"[\w`]", body)


def _says_nothing(body: str) -> bool:
    """Whether the body says that it has no lesson, with no "but" that goes on to give one."""
    found = _NOTHING.search(body)
    return bool(found) and not re.search(r"(?i)\b(?:but|except|apart from|other than)\b", body)


def _is_report(lesson: Lesson) -> bool:
    if _EXPLAINS.search(lesson.body):
        return False
    sentences = list(dict.fromkeys(clause.sentence for clause in lesson.clauses))
    is_about_the_work = _ABOUT_THE_WORK.search(lesson.trigger)
    signs = _DEED, _OUTCOME, _SIGN_OFF, *([_PAST, _PASSIVE] if is_about_the_work else [])
    reports = sum(any(sign.search(sentence) for sign in signs) for sentence in sentences)
    signs_off = any(map(_SIGN_OFF.search, sentences))
    if reports * 2 < len(sentences) + (not signs_off):
        return False
    if not _FAILURE.search(lesson.trigger) or _ALL_RESOLVED.search(lesson.body):
        if signs_off or is_about_the_work:
            return True
        if not (_has_a_step(lesson) or _A_SITUATION.search(lesson.trigger)):
            return any(map(_DEED.search, sentences))
    # Under a trigger that names a problem, what was done about it is the lesson.
    said = set(terms(_PLACE.sub("", lesson.body))) - set(terms(f"{lesson.trigger} {_VAGUE_DEEDS}"))
    return not _has_a_step(lesson) and said <= _vague_terms()


def _restates(lesson: Lesson) -> bool:
    said = set(content(lesson.body)) - set(content(_RESTATING))
    is_order = re.search(
        r"(?i)\b(?:never|don't|do not|first|before|after|again|just)\b", lesson.body
    )
    own_steps = lesson.steps.difference(tokens(lesson.trigger))
    return len(said) > 1 and said <= lesson.situation and not (own_steps or is_order)


def _is_platitude(trigger: str, body: str) -> bool:
    # "Follow Rust best practices" is a platitude, although it names its trigger's subject.
    subject = set(terms(trigger)) if "best practice" in body.lower() else set()
    said = [term for term in terms(body) if not term.isdigit() and term not in subject]
    unusual = [term for term in said if term not in _vague_terms()]
    if len(said) < 2 or len(unusual) * 5 > len(said):
        return False
    return _PREACHES.search(body) is not None


def _vague_terms() -> frozenset[str]:
    return common_terms(plus=_PLATITUDES, minus=_CONCRETE)
