import json
import random
import re
import string
import uuid
from base64 import b64encode
from textwrap import wrap

import pytest
from hypothesis import example, given, strategies as st

from swarmscribe._base.redaction import MASK, redact, redact_cut

from ..observing import loaded
from ..strategies import fewer, joined, phrases, shas
from ..support import DATA, TOKEN

TAIL = "Zx9Qw8Er7Ty6Ui5Op4As3Df2Gh1Jk0LmNbVcXz12"
PREFIXES = [
    *("ghs_", "github_pat_", "glpat-", "sk-", "sk-ant-api03-", "sk-proj-", "sk_live_", "xoxb-"),
    *("gho_", "ghu_", "ghr_", "gldt-", "glrt-", "glptt-", "glcbt-", "rk_test_", "whsec_", "xapp-"),
    *("GOCSPX-", "gsk_", "r8_", "shpat_", "dop_v1_", "lin_api_", "xai-", "pplx-", "dckr_pat_"),
    *(
        "hvs.",
        "SG.Ab3dEf6hIj9lMn2p.",
        "AIza",
        "hf_",
        "npm_",
        "pypi-",
        "ya29.",
        "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.",
    ),
]
KEY_START, KEY_END = (f"-----{edge} RSA PRIVATE" + " KEY-----" for edge in ("BEGIN", "END"))


_ALPHANUMERIC = string.ascii_letters + string.digits


@fewer(3)
@given(st.text(_ALPHANUMERIC, min_size=40, max_size=90))
@example(TAIL)
def test_a_token_with_a_known_prefix_is_masked_wherever_it_stands(tail):
    for secret in (*(prefix + tail for prefix in PREFIXES), "AKIA" + tail[:16].upper()):
        for around in ("use {} here", '"{}"', "X={}", "トークン{}です", "a\\n{}", "_{}*"):
            assert redact(around.format(secret)) == around.format(MASK)


@given(st.integers(12, 4000))
@example(4000)
def test_a_secret_of_any_length_is_masked_to_its_end(length):
    assert redact(f"token={(TAIL * 100)[:length]} next") == f"token={MASK} next"


@given(st.text(_ALPHANUMERIC + "/#!+=-", min_size=1).map("h{}2".format))
@example("hunter2")
@example("p@ssw0rd")
@example("a/b#c")
@example("*Xy7secret")
@example("1234#abc")
def test_of_a_url_only_the_password_is_masked(password):
    for url in ("postgres://app:{}@db:5432/x", "redis://:{}@cache", "https://me@a.example:{}@h/x"):
        assert redact(url.format(password)) == url.format(MASK)


@given(st.binary(min_size=6).map(b64encode).map(bytes.decode) | st.uuids().map(str))
@example("abcdefgh")
def test_of_an_authorization_header_only_the_value_is_masked(value):
    for header in (
        "curl -H 'Authorization: Bearer {}' x",
        '{{"Authorization": "Basic {}"}}',
        "Authorization: Bearer `{}`",
    ):
        assert redact(header.format(value)) == header.format(MASK)


@given(st.binary(min_size=48, max_size=300), st.sampled_from(["\n", "\r\n", "\\n"]), phrases)
def test_a_private_key_is_masked_whole_even_without_its_end(key, end, after):
    lines = [KEY_START, *wrap(b64encode(key).decode(), 64)]
    for masked in ([*lines, KEY_END], [line for line in lines if len(line) > 30]):
        assert redact(f"before\n{end.join(masked)}\n{after}") == f"before\n{MASK}\n{after}"


@pytest.mark.parametrize(
    ("around", "secret"),
    [
        ("send bearer {} along", "123e4567-e89b-12d3-a456-426614174000"),
        ("\x1b[32m{}\x1b[0m", TOKEN),
        ("https://{}@github.com/o/r", "0a" * 20),
        ("aws_secret_access_key = {}", "/Jalr/K7MDENG"),
        ("AWS_SECRET_ACCESS_KEY={}", "wJalr/K7MDENG+bPxRfiCY"),
        ("https://x.example/?token={}&page=2", TAIL),
        ("SECRET_KEY={} next", "3m*2y&w2206w^@1f!who1(8p3;x,+"),
        ('password = "{}"', "P@ssw0rd!"),
        ('password = "{}"', "correct horse battery staple"),
        ('password = "{}"', "it's-a$ecret"),
    ],
)
def test_only_the_secret_part_is_masked(around, secret):
    assert redact(around.format(secret)) == around.format(MASK)


@given(shas, st.uuids(), st.integers(1, 65535))
def test_commits_ids_ports_and_counts_are_left_alone(sha, id, number):
    for text in (
        f"fixed in {sha}",
        f"cache key: {sha}",
        f"job {id}, task-{id.hex}",
        f"ssh://git@example.com:{number}/a/b and http://localhost:{number}/@scope/pkg",
        f"cache_token: {id}, max_token={number}000, max_tokens={number}000",
        f"docker://node:{number}@sha256:{sha}",
    ):
        assert redact(text) == text


@given(
    joined(["DB", "API", "TOKEN", "PASSWORD", "PROD", "SECRET"], "_", min_size=1, max_size=3),
    st.sampled_from(["${}", "${{{}}}", "%{}%", "<{}>", "{{{{ {} }}}}"]),
)
def test_a_placeholder_for_a_secret_is_left_alone(name, form):
    for around in ("Authorization: Bearer {}", "https://user:{}@example.com", 'password: "{}"'):
        text = around.format(form.format(name))
        assert redact(text) == text


@given(phrases, st.integers(5, 40))
def test_a_credential_that_was_cut_short_anywhere_is_masked(before, kept):
    assert redact_cut(f"{before} {TOKEN[:kept]}") == f"{before} {MASK}"
    assert redact_cut(f"{before} https://me:{TAIL[:kept]}") == f"{before} https://me:{MASK}"
    assert redact_cut(before) == before


@given(st.text(), st.text())
def test_no_surrounding_text_lets_a_token_through(before, after):
    once = redact(f"{before} {TOKEN} {after}")
    assert TOKEN[4:] not in once
    assert redact(once) == once


CASES = json.loads((DATA / "cases/secrets.json").read_text(encoding="utf-8"))
MORE_FORMS = {
    "punctuated": [
        *('PGPASSWORD="{}" psql', '{"db": {"password": "{}"}}', "SECRET_KEY = '{}'"),
        *("ALTER ROLE app PASSWORD '{}';", "CREATE USER app IDENTIFIED BY '{}';"),
        *("tool --password '{}' run", "Don't keep passphrase: '{}' there.", "password = “{}”"),
        *('let password: &str = "{}";', "mysql -u root -p'{}' shop", "auth: { pass: '{}' }"),
    ],
    "mixed": [
        *("openssl rsa -passin pass:{} -in k", 'gh secret set A --body "{}"', "requirepass {}"),
        *("$p = ConvertTo-SecureString '{}' -Force", 'get(url, auth=("admin", "{}"))', "DB_PW={}"),
        *("s = process.env.JWT_SECRET || '{}';", 'string ApiKey { get; set; } = "{}";'),
        *('var apiKey string = "{}"', 'char password[] = "{}";', "api_key <- '{}'", "TOKEN ?= {}"),
        *('const API_KEY: &\'static str = "{}";', 'token: Optional[str] = "{}"', "ENV DB_PASS {}"),
        *("<password>{}</password>", '<add key="ApiKey" value="{}"/>', "| Password | {} |"),
        *("- name: DB_PASSWORD\n  value: {}", 'os.Setenv("API_KEY", "{}")', 'setPassword("{}")'),
        *("define('DB_PASSWORD', '{}');", "The password is {}.", "**API key**: `{}`"),
        *("machine h login me password {}", "curl -u me:{} https://h", "sshpass -p {} ssh h"),
        *("docker login -u me -p {} host", "redis-cli -h h -a {} ping", "x --api-key={} y"),
        *('$env:DB_PASSWORD = "{}"', "-Dspring.datasource.password={}", "STRIPE_KEY={}"),
        *(
            'key = SecretStr(x); token = SecretStr("{}")',
            "//h/:_authToken={}",
            "密码 password：{}。",
        ),
        *('const apiKey =\n  "{}";', "DB_PASSWORD_PROD={}", "f(password={}, user=me)"),
    ],
    "grouped": ['API_KEY="{}"', "license_key: {}", "password={}"],
    "hex": ["X-Api-Key: {}", "?access_token={}&page=2", '"client_secret":"{}"', "token {}"],
    "uuid": ["HEROKU_API_KEY={}", "secret: {}", "VAULT_SECRET_ID={}"],
}


def random_value(kind, luck):
    if kind in ("hex", "uuid"):
        value = uuid.UUID(int=luck.getrandbits(128))
        return value.hex if kind == "hex" else str(value)
    if kind == "grouped":
        groups = ("".join(luck.choices(string.ascii_uppercase, k=3)) for _ in range(4))
        return "-".join(groups).replace("-", f"{luck.randrange(10)}-", 1)
    marks = re.sub(r"['\"\\]", "", string.punctuation) * (kind == "punctuated")
    characters = luck.choices(string.ascii_letters + string.digits + marks, k=14)
    characters += "aZ7"
    luck.shuffle(characters)
    return "".join(characters)


@pytest.mark.parametrize(
    ("form", "kind"),
    [(case["text"], case["value"]) for case in CASES["redacted"]]
    + [(form, kind) for kind, forms in MORE_FORMS.items() for form in forms],
)
def test_a_value_that_is_given_a_secrets_name_is_masked_whole(form, kind):
    luck = random.Random(form)
    for _ in range(50):
        assert redact(form.replace("{}", random_value(kind, luck))) == form.replace("{}", MASK)


@given(
    st.sampled_from(["Summer", "hunter", "Dragon", "letmein", ""]),
    st.sampled_from(["", "-", "_", "!", "@"]),
    st.integers(0, 10**8),
)
@example("Summer", "-", 2024)
@example("", "", 12345678)
@example("hunter2hunter", "", 2)
def test_a_quoted_password_of_a_word_and_a_number_is_masked(word, mark, number):
    password = f"{word}{mark}{number}" if word else f"{number:06}"
    for form in ('password = "{}"', 'password: "{}"'):
        assert redact(form.format(password)) == form.format(MASK)


@pytest.mark.parametrize("form", ["JWT_SECRET={}", 'secret = "{}"', "password: {}"])
@pytest.mark.parametrize(
    "value",
    [
        *("Admin123Password", "MyS3cretKey", "supersecret123key", "my-secret-key-2024-prod"),
        "correct-horse-42-battery",
    ],
)
def test_secrets_that_people_make_of_words_and_numbers_are_masked(form, value):
    assert redact(form.format(value)) == form.format(MASK)


@pytest.mark.parametrize(
    "text",
    [
        *CASES["kept"],
        "Bearer <token>, or Bearer authentication",
        "token = os.environ['TOKEN_2']; secret: sha256_of(x)",
        "secret: my-tls-cert-v2, password: /run/secrets/db1",
        "pip install sk-learn-contrib-imbalanced-learn",
        *(
            "PASSWORD=`pass show db/prod`",
            'eos_token = "<|endoftext|>"',
            "secret: oauth2-proxy-tls",
        ),
        *(
            'PASSWORD_HASHER = "auth.hashers.Argon2PasswordHasher"',
            "secret_key: secp256k1::SecretKey",
        ),
        '"jsonwebtoken": "^9.0.2-beta.1"',
        *("secret: Ed25519PrivateKey", "token: Vec<u8>", "password: Base64String?", "key: Bytes32"),
        *(
            "token: &OAuth2Token",
            "apiKey: string | undefined",
            "token: Web3Signer",
            "secret: TokenV2",
        ),
        *(
            "password = self.password1",
            "token = base64.b64encode(raw)",
            "secret = process.env.S3_KEY",
        ),
        *("api_key=settings.S3_API_KEY", "password: z.string().min(8)", "token = oauth2_token"),
        *(
            'input("Password: ").strip()',
            'log("token: " + token2)',
            'password = os.getenv("DB_PW2")',
        ),
        *(
            'password: "${DB_PASSWORD:-dev}"',
            "token: ${{ secrets.NPM_TOKEN }}",
            "PASS=$(cat pw1.txt)",
        ),
        *('password: "{{ vault_db2_password }}"', "API_KEY=your_api_key_123", "password=%(pw)s"),
        *('POSTGRES_PASSWORD: "postgres"', '"password": "Password must have 8 characters"'),
        *("docker login --password-stdin host1.example", "--token-file /run/secrets/t0ken.txt"),
        *("PWD=/home/me/Project2", "token_url: https://h/oauth2/token", "PASS: test_login_v2_flow"),
        *(
            "CACHE_KEY=4f2a9c1d8e7b6a5f4e3d2c1b0a9f8e7d",
            "tokenizer=gpt2-xl-1558m",
            "mysql -p shop2024",
        ),
        *("password authentication failed for user1234", "password: パスワードを8文字以上で入力"),
        *("http://localhost:$PORT/@fs/a", "http://h:{port}/@me", "http://[::1]:5173/@vite/client"),
        *('["http://h:3000","me@example.com"]', "git+ssh://git@example.com:org/repo.git@v1"),
        *("http://h:${PORT:-3000}/@id/x", 'PASSWORD = "".join(parts)', "from(password, 'base64')"),
    ],
)
def test_code_paths_and_placeholders_are_kept(text):
    assert redact(text) == text


@given(
    st.lists(st.sampled_from(["password", "token", "=", ": ", "'", '"', " ", "\n", "a1B2c3", "\\"]))
)
def test_masking_only_takes_text_out(parts):
    text = "".join(parts)
    assert re.fullmatch(".+".join(map(re.escape, redact(text).split(MASK))), text, re.S)


COMMANDS = loaded("passwords-tuning")


@pytest.mark.parametrize("case", COMMANDS["secret"], ids=lambda case: case["note"])
def test_a_password_in_a_command_is_masked_once_and_for_all(case):
    masked = redact(case["text"])
    assert not any(secret in masked for secret in case["secrets"])
    assert redact(masked) == masked


def test_commands_that_only_look_alike_are_kept():
    texts = [case["text"] for case in COMMANDS["harmless"]]
    texts += ["docker run --name mongo -p 27017:27017 mongo", "find /var/lib/mysql -print"]
    texts += ["psql --no-password shop", "redis-cli --askpass ping", "svgo --multipass icons"]
    texts += ["pytest -m security -p no:randomly", "cargo build --features security -p core"]
    texts += ["If login fails, run mkdir -p build first.", "The mysql driver needs gcc -pthread."]
    texts += ["The config file holds the token expiry in seconds.", "MIN_PASS=0.95 pytest"]
    texts += ["Never pass --password directly on the command line.", "echo y | npm login"]
    texts += ["cargo test security -p core", "echo hello | grep login", "run curl -u 1000:1000 img"]
    texts += ["token=b64encode(x2y)", "password=sha256(p1).hex()", "vault login -path=team"]
    assert list(map(redact, texts)) == texts


@pytest.mark.parametrize(
    "form",
    [
        *("mysqlpump -uroot -p{} shop", "/usr/local/mysql/mysql -p{}", "mariadb-backup -p{}"),
        *("mysql db < dump.sql -p{}", "mysql -h `hostname` -p{}", "~/tools/curl -su bob:{} h"),
        *(
            "curl -s 2>&1 -d '{{\n}}' -u bob:{} h",
            "docker login -u bob -p{}",
            "sshpass -v -p {} ssh h",
        ),
        *("echo {} | sudo -p '' -S make", "echo {} > ~/.pgpass", "curl -u me+ci@a.example:{} h"),
    ],
)
def test_a_password_is_found_whatever_else_its_command_has(form):
    assert redact(form.format("walnut77")) == form.format(MASK)


PLACES = [
    *("sqlcmd -S db -U sa -P {} -Q go", "echo {} | sudo -S make", "sudo -S make <<< {}"),
    *("printf '%s' {} | docker login -u me --password-stdin", "tool --password {} run"),
    *("echo {} > ~/.vault_pass", "PGPASSWORD={} psql", "ssh h mongosh -u me -p {} shop"),
]


@given(st.sampled_from(PLACES), st.sampled_from(["{}", "'{}'", '"{}"']), st.randoms())
def test_only_the_password_of_a_command_is_masked_and_a_variable_is_kept(place, quotes, luck):
    form = place.format(quotes)
    for password in (random_value("mixed", luck), "walnut"):
        assert redact(form.format(password)) == form.format(MASK)
    for kept in ("$DB_PASSWORD", "${SECRET}", "$(cat pw.txt)", "<password>"):
        assert redact(form.format(kept)) == form.format(kept)


@pytest.mark.parametrize(
    "form", ["DB_PASSWORD={} go", "password: {}", "API_TOKEN={}", "secret = {}", "api_key: {}"]
)
def test_hardly_any_unquoted_value_with_punctuation_leaks(form):
    luck = random.Random(form)
    values = [random_value("punctuated", luck).replace("`", "-") for _ in range(2000)]
    shown = {value: redact(form.format(value)) for value in values}
    leaks = [text for v, text in shown.items() if any(v[n : n + 5] in text for n in range(13))]
    assert len(leaks) <= 6, leaks


@given(st.binary(min_size=200, max_size=400), st.integers(1, 3), phrases)
def test_a_private_key_is_masked_without_its_start(key, lost, after):
    lines = [*wrap(b64encode(key).decode(), 64)[lost:], KEY_END]
    assert redact("Its end:\n" + "\n".join([*lines, after])) == f"Its end:\n{MASK}\n{after}"
