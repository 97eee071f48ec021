import threading

import annotate

LOCK = threading.Lock()


def count(clip):
    with LOCK:
        return {"frames": len(clip)}


imported = annotate.Layer("imported", count)
nameless = annotate.Layer("nameless", lambda clip: {"is_locked": LOCK.locked()})
