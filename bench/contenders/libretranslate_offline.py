"""LibreTranslate for gunicorn, in an environment of its own, with no network.

Two of its steps download, and are left out: the update of its models at the start, and the neural
sentence splitter. So a line is one sentence, and it has less to do than it usually would.
"""

import sys


def refuse_other_hosts(event, arguments):
    if event == "socket.connect" or (event == "socket.getaddrinfo" and arguments[0] != "127.0.0.1"):
        raise OSError("this benchmark calls no host")


sys.addaudithook(refuse_other_hosts)


def app():
    import argostranslate.sbd
    import libretranslate.init
    from libretranslate.app import create_app
    from libretranslate.main import get_args

    libretranslate.init.boot = lambda *_: None
    argostranslate.sbd.MiniSBDSentencizer.split_sentences = lambda _, text: [text]
    sys.argv = ["libretranslate", "--disable-web-ui"]
    return create_app(get_args())
