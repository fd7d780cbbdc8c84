"""The part of the Engine API (version 1.56) that the stand-in accepts. Anything else is a mistake."""

VERSION = "1.56"

CREATE_CONTAINER = {
    "Image": str,
    "Entrypoint": [str],
    "User": str,
    "WorkingDir": str,
    "Hostname": str,
    "Env": [str],
    "Labels": {str: str},
    "Healthcheck": {"Test": [str]},
    "OpenStdin": bool,
    "StdinOnce": bool,
    "HostConfig": {
        "AutoRemove": bool,
        "Init": bool,
        "NetworkMode": str,
        "IpcMode": str,
        "CapDrop": [str],
        "SecurityOpt": [str],
        "ReadonlyRootfs": bool,
        "Tmpfs": {str: str},
        "ShmSize": int,
        "Memory": int,
        "MemorySwap": int,
        "NanoCpus": int,
        "PidsLimit": int,
        "Ulimits": [{"Name": str, "Soft": int, "Hard": int}],
        "LogConfig": {"Type": str},
    },
}
CREATE_EXEC = {
    "AttachStdin": bool,
    "AttachStdout": bool,
    "AttachStderr": bool,
    "Tty": bool,
    "Env": [str],
    "Cmd": [str],
    "Privileged": bool,
    "User": str,
    "WorkingDir": str,
    "Container": str,  # not in the reference, but the SDK always sends it
}
START_EXEC = {"Detach": bool, "Tty": bool}
TMPFS_OPTIONS = {"ro", "exec", "size", "mode", "uid", "gid", "nr_inodes"}


def check_shape(value, shape, place="body"):
    if isinstance(shape, type):
        assert type(value) is shape, f"{place} must be {shape.__name__}"
    elif isinstance(shape, list):
        check_shape(value, list, place)
        for item in value:
            check_shape(item, shape[0], f"{place}[]")
    else:
        check_shape(value, dict, place)
        for key, item in value.items():
            assert str in shape or key in shape, f"{place} has no field {key}"
            check_shape(item, shape.get(key, shape.get(str)), f"{place}.{key}")
