"""The containers that are read as video, by FFmpeg's names for them, and what each can do."""

# These say when each frame is shown, and can seek to that time.
STAMPED = frozenset(
    {"mov", "matroska", "mpegts", "flv", "ogg", "gif", "nut", "ivf", "yuv4mpegpipe", "dv"}
)
# These stamp packets in the order of decoding, which without B-frames is the order of showing.
IN_DECODING_ORDER = frozenset({"avi", "asf", "mxf"})
# A bare stream has no index and no times, but can be entered at any keyframe's byte.
BARE = frozenset(
    {"h264", "hevc", "vvc", "evc", "mpegvideo", "m4v", "h261", "h263", "vc1", "obu", "av1", "apv"}
    | {"mjpeg", "jpeg_pipe", "dirac", "dnxhd", "cavsvideo", "avs2", "avs3"}
)
_OTHERS = frozenset(
    {"mpeg", "live_flv", "rm", "wtv", "gxf", "lxf", "apng", "webp_anim", "mpjpeg", "dhav", "cine"}
    | {"swf", "nsv", "nuv", "bink", "smk", "flic", "ser", "ty", "pva", "hxvs", "mxg", "ifv"}
)
# Playlists are left out, since a file must not send the decoder to other files or hosts.
DEMUXERS = ",".join(sorted(STAMPED | IN_DECODING_ORDER | BARE | _OTHERS))
