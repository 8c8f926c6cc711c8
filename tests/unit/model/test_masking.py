"""Which parts of a command are secrets. Each is written here as a word that starts with `zq`."""

import re
import shlex
import time
import timeit

import pytest

from kerntax.model.masking import Masker, masked, safe_cut

COMMANDS = """
PGPASSWORD=zq1 psql -h db
env MYSQL_PWD=zq1 AWS_SECRET_ACCESS_KEY=zq/2+x STRIPE_KEY=zq3 REDISCLI_AUTH=zq4 ./bench
true --password=zq1 --api-key zq2 --token zq3 postgres://u:zq4@db/x
sysbench --mysql-password=zq1 --threads=4
java -Dspring.datasource.password=zq1 -DapiKey=zq2 -jar a.jar
/usr/bin/mysql -u ab -pzq1 -P 3306 shop
redis-cli -p 6379 -a zq1 ping
racadm -r bmc -u root -p zq1 serveraction powercycle
redis-server --requirepass zq1 --port 1
redis-benchmark -u redis://:zq1@localhost:6379
curl -su me:zq1 --user you:zq2 -ume:zq3 http://localhost:80/a@b
curl -u me:zq1 -b zq2=x
curl -H 'Authorization: Bearer zq1' -H 'X-Api-Key: zq2' -H 'Accept: text/html' localhost
wrk '--header=Cookie: zq1' 'http://h/?a=1&access_token=zq2&b=2&sig=zq3'
curl -d '{"user": "me", "password": "zq1"}' localhost
ab -A me:zq1 -n 5 http://localhost/
sshpass -p zq1 ssh -p 22 host
app 'Server=db;User Id=me;Password=zq1;Timeout=5' 'host=db password=zq2 port=5'
app 'me:zq1@tcp(db:3306)/x' jdbc:oracle:thin:me/zq2@db amqp://me:zq@3/x@host/v
mount -t cifs -o username=me,password=zq1,vers=3.0 //host/share /mnt
smbclient -U me%zq1 //host/share
docker login -u me -p zq1
openssl enc -k zq1 -pass zq2
ro rd.iscsi.password=zq1 rd.iscsi.in.password=zq2 iscsi_password=zq3 nopti
netroot=iscsi:me:zq1@10.0.0.1::3260::iqn.2009-06.a:b root=cifs://me:zq2@host/share
cifsroot=//10.0.0.1/share,username=me,password=zq1 inst.vncpassword=zq2 rootpw=zq3
systemd.set_credential=passwd.root:zq1 systemd.set_credential_binary=key:zq2
kerntax run --mode 'mine=nopti rd.iscsi.password=zq1 quiet' --prepare 'PGPASSWORD=zq2 true'
kerntax run '--server=TOKEN=zq1 serve' '--ready=redis-cli -a zq2 ping'
""".strip().splitlines()
HARMLESS = """
llama --max-tokens 5 --tokenizer gpt2 --eos-token end --max_new_tokens=50
kerntax run --passes bare --tick uprobe:./app:check_password -- ./app --bypass cache
check_password
auth::Token::parse(Password const&)
psql --no-password shop --password-file /run/pw -p 5432
mysql -p -P3306 shop
mysql -u me shop; mkdir -pv out
x264 --pass 1 --keyint 250 in.y4m
sort --key=2 -u names
docker run --name mongo -p 27017:27017 -u 1000:1000 mongo
curl http://localhost:8080/users/me@example.org ssh://git@host/a
PWD=/home/me TOKENIZERS_PARALLELISM=false PGPASSWORD=$PW PASSES=3 make
BOOT_IMAGE=/vmlinuz root=UUID=1-2 rd.luks.uuid=luks-1 rd.luks.key=/key:LABEL=k iommu.passthrough=1
the server's token bucket isn't slower: auth: 5% more
sk_stream_alloc_skb_fclone hf_transfer_download_file_in_parallel_chunks
""".strip().splitlines()


def blanked(text, pattern):
    return re.sub(pattern, "_", text)


def expected(command):
    return blanked(command, r"zq@3/x|zq/2\+x|zq2=x|zq\d")


def nested(command, depth):
    for _ in range(depth):
        command = shlex.join(["sh", "-c", command])
    return command


@pytest.mark.parametrize("command", COMMANDS)
def test_the_secrets_go_and_nothing_else(command):
    for depth in range(4):
        result = masked(nested(command, depth))
        assert blanked(result, r"MASKED\d") == expected(nested(command, depth))
        assert masked(result) == result
    words = [blanked(word, r"MASKED\d") for word in Masker().words(shlex.split(command))]
    assert words == shlex.split(expected(command))
    assert "zq" not in masked(f"a's command differs: it ran `{command}`, and b ran {command!r}.")


@pytest.mark.parametrize("text", HARMLESS)
def test_harmless_text_stays(text):
    assert masked(text) == text
    assert masked(nested(text, 2)) == nested(text, 2)


@pytest.mark.parametrize(
    "secret", ["zq zq", "zq'zq", 'zq"zq', "zq;zq&zq", "zq\\zq", "-zq", "zq\nzq"]
)
def test_an_awkward_secret_goes_whole(secret):
    for words in (
        ["app", "--password", secret, "last"],
        ["app", f"--password={secret}", "last"],
        ["env", f"TOKEN={secret}", "last"],
        ["mysql", f"-p{secret}", "last"],
        ["curl", "-u", f"me:{secret}", "last"],
    ):
        assert "zq" not in "".join(Masker().words(words))
        for depth in range(3):
            result = masked(nested(shlex.join(words), depth))
            assert "zq" not in result
            assert "last" in shlex.split(result)[-1]


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        *((f"app {start}{{}}", "Zq09" * 9) for start in ("ghp_", "glpat-", "sk-", "xoxb-", "hf_")),
        ("app AKIA{}", "ZQ09" * 4),
        ("app eyJhbGciOiJIUzI1.eyJzdWIiOiIx.{}", "Zq09" * 9),
        ("git clone https://{}@host/a", "zq09" * 9),
        ('dm-mod.create="root,,,rw,0 9 crypt aes-xts-plain64 {} 0 8:2 0"', "ab09" * 16),
        ("echo {} | docker login --password-stdin", "zq"),
        ("echo -n {} | cryptsetup open /dev/a b", "zq"),
        ("psql -c \"ALTER USER me WITH PASSWORD '{}'\"", "zq"),
        ("cd /x&&mysql -p{}", "zq"),
        ("curl -u {}: localhost", "zq"),
        ("sh -c 'app --password \"{}", "zq"),
    ],
)
def test_other_forms(text, secret):
    assert secret not in masked(text.format(secret))


def test_marks_tell_secrets_apart():
    names = ["mysql -pone", "mysql -ptwo", "mysql -pone -N"]
    assert list(map(Masker().text, names)) == [
        *("mysql -pMASKED1", "mysql -pMASKED2", "mysql -pMASKED1 -N")
    ]


def test_a_name_is_the_same_wherever_it_stands():
    name = "TOKEN=zq psql shop"
    assert masked({"mode": name, "modes": [name], name: 1, "command": ["a", "--token", "zq"]}) == {
        "mode": "TOKEN=MASKED1 psql shop",
        "modes": ["TOKEN=MASKED1 psql shop"],
        "TOKEN=MASKED1 psql shop": 1,
        "command": ["a", "--token", "MASKED1"],
    }


def test_a_cut_leaves_no_part_of_a_secret():
    command = f"app postgres://me:zqzqzq@db/x me:zqzq@tcp(db)/x ghp_{'zq09' * 9} last"
    for length in range(len(command) + 1):
        assert "z" not in masked(safe_cut(command, length) + "...")
    assert safe_cut(command, 8) == "app post"


@pytest.mark.slow
@pytest.mark.parametrize(
    "piece",
    [*"a'\"\\ ;-=", "://a:", "a=", ",token=", "&key=1", "'\"'", '"a":"', "mysql -p", "eyJa", "sk-"],
)
def test_time_is_linear_on_hostile_text(piece):
    def seconds(length):
        text = "curl -u x " + piece * (length // len(piece))
        # Unlike a plain timing, this leaves out a collection of the other tests' garbage.
        return min(timeit.repeat(lambda: masked(text), timer=time.process_time, repeat=3, number=1))

    assert seconds(64_000) < 64 * max(seconds(4_000), 0.004)  # the square would give 256 times
