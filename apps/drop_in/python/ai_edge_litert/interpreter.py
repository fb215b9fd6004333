from strop.compat.litert import *  # noqa: F403
