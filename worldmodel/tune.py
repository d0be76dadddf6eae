import json
import os

_S = json.loads(os.environ.get("TUNE", "{}"))


def T(k, d):
    return _S.get(k, d)
