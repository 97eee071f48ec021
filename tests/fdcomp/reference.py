"""docs/reference/fdc.md as a slow decoder of valid files. It shares no code with fdcomp."""

import itertools
import struct
import zlib

import numpy as np

PASSES = [
    ((1, 1), [(1, 1), (1, -1), (1, 3), (1, -3), (3, 1), (3, -1)]),
    ((0, 1), [(0, 1), (1, 0), (1, 2), (1, -2), (2, 1), (2, -1)]),
    ((1, 0), [(0, 1), (1, 0), (1, 1), (1, -1), (1, 2), (2, 1)]),
]
BUCKET_SIZES = [1, 1, 2, 2, 2, 3, 4, 4, 5, 5, 6, 6, 7, 8, 9, 10, 11, 13, 15]
BUCKET_FIRSTS = list(itertools.accumulate((1 << size for size in BUCKET_SIZES), initial=8))


class Bits:
    def __init__(self, data):
        self.rest = int.from_bytes(data, "little")

    def __call__(self, count):
        self.rest, value = divmod(self.rest, 1 << count)
        return value

    def golomb(self, order):
        zeros = next(count for count in itertools.count() if self(1))
        return self(zeros + order) + (1 << zeros + order) - (1 << order)


def wrap(value, bits=16):
    return (value + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


def clamp(value, low, high):
    return min(max(value, low), high)


def signed(code):
    return -(code + 1) // 2 if code % 2 else code // 2


def size_class(value):
    return min((value + 1).bit_length() - 1, 7)


def read_table(bits):
    roots = []
    for token in range(bits(6) + 1):
        roots.append(bits.golomb(1 if token < 3 else (min(roots[-2:]) >> 1).bit_length()))
    used = [token for token, root in enumerate(roots) if root]
    scale = (1024 - len(used) << 40) // sum(root**2 for root in roots) + 1
    slots = []
    for count, token in enumerate(used, 1):
        end = count + (sum(root**2 for root in roots[: token + 1]) * scale >> 40)
        slots += [(token, len(slots), end - len(slots))] * (end - len(slots))
    return slots


def predict(pairs, weights, top, shift):
    near = [level for pair in pairs[:2] for level in pair]
    known = sorted(filter(None, near)) or [max(map(max, pairs[2:]))]
    lowest, highest = known[0], known[-1]
    whole = [pair for pair in pairs[:2] if all(pair)]
    a, b = known[1:3] if len(whole) == 2 else whole[0] if whole else (lowest, highest)
    bends = [wrap(sum(pair) - a - b) if all(pair) else 0 for pair in pairs]
    limit = min(abs(a - b) + (1 << shift), 255)
    weighted = sum(w * clamp(bend, -limit, limit) for w, bend in zip(weights, bends, strict=True))
    exact = wrap(64 * (a + b & 1) + 64 + weighted)
    predicted = clamp(wrap((a + b >> 1) + (exact >> 7)), 1, top)

    spread = highest - lowest
    if shift == 0 and spread <= 4:
        offset, reach = 63 - (exact & 127), 64
    else:
        offset, reach = highest + lowest - 2 * clamp(predicted, lowest, highest), spread
    position = sum(abs(offset) > step for step in (reach >> 2, reach >> 1, reach - (reach >> 2)))
    spread_class = size_class(spread >> max(shift - 1, 0))
    if holes := near.count(0):
        broken = sum(not all(pair) for pair in pairs[2:])
        context = 256 + 16 * (holes - 1) + 4 * max(broken - 1, 0) + min(spread_class + 1 >> 1, 3)
    else:
        roughness = size_class(sum(min(abs(bend), 4095) for bend in bends) >> shift)
        context = (4 * spread_class + position) * 8 + roughness
    return predicted, context, offset < 0, (highest, lowest) if offset < 0 else (lowest, highest)


def read_plane(bits, word_bytes, height, width, top, shift):
    tables, latest = {}, None
    for context in range(320):
        if bits(1):
            tables[context] = latest = latest if bits(1) else read_table(bits)
    states = list(struct.unpack_from("<64I", word_bytes))
    words = (word for (word,) in struct.iter_unpack("<H", word_bytes[256:]))
    turns = itertools.cycle((0, 32))

    def read_token(state, context):
        token, first, slots = tables[context][states[state] & 1023]
        x = slots * (states[state] >> 10) + (states[state] & 1023) - first
        states[state] = x if x >= 65536 else x << 16 | next(words)
        return token

    def read_level(state, pairs, weights):
        start, context, mirrored, edges = predict(pairs, weights, top, shift)
        token = read_token(state, context)
        if token == 0:
            return 0
        if token < 16:
            residual = signed(token - 1)
        elif token < 26:
            start, residual = edges[(token - 16) // 5], signed((token - 16) % 5)
        else:
            bucket = token - 26 >> 1
            residual = (BUCKET_FIRSTS[bucket] + bits(BUCKET_SIZES[bucket])) * (token % 2 * 2 - 1)
        return clamp(wrap(start + ((-residual if mirrored else residual) << shift)), 1, top)

    levels = {(0, 0): bits(15)}
    for s in (1 << power for power in reversed(range((max(height, width) - 1).bit_length()))):
        for (row_parity, column_parity), offsets in PASSES:
            rows, columns = (
                range(row_parity * s, height, 2 * s),
                range(column_parity * s, width, 2 * s),
            )
            weights = [bits(7) - 64 if len(rows) * len(columns) >= 512 else 0 for _ in offsets]
            for y, (index, x) in itertools.product(rows, enumerate(columns)):
                if index % 32 == 0:
                    turn = next(turns)
                pairs = [
                    [levels.get((y + side * dy, x + side * dx), 0) for side in (s, -s)]
                    for dy, dx in offsets
                ]
                levels[y, x] = read_level(turn + index % 32, pairs, weights)
    assert states == [65536] * 64 and next(words, None) is None
    return [levels[y, x] for y in range(height) for x in range(width)]


def read_palette_frame(bits, plane, dtype):
    size = 8 * dtype.itemsize
    top_bit = 1 << size - 1
    hole, low, count = bits(size), bits(5), bits(15)
    palette, gap, key = [hole], 0, -1
    for _ in range(count):
        gap = bits.golomb((gap >> 1).bit_length())
        key += gap + 1
        flips = {"u": 0, "i": top_bit, "f": top_bit if key << low & top_bit else 2 * top_bit - 1}
        palette.append((key << low ^ flips[dtype.kind]) >> low << low)
    levels = plane(max(count, 1), 0)
    zeros = bits(5) if low else 0
    return [palette[level] | bits(low - zeros) << zeros if level else hole for level in levels]


def read_log_frame(bits, plane, dtype):
    size = 8 * dtype.itemsize
    hole, *extremes, origin, unit, shift, top = map(bits, (size, size, size, 32, 32, 3, 15))
    levels = np.array(plane(top, shift))
    t = wrap(origin + levels * unit, 32)
    f = (t & 0x7FFFFF).astype(np.float32) * 2**-23
    c0, c1, c2 = map(float.fromhex, ("0x1.3a5ceep-2", "0x1.0c1b14p-4", "0x1.c0937ap-7"))
    v = t - (f * (1 - f) * (c0 + f * (c1 + f * c2)) * 2**23).astype(int)
    extremes = np.array(extremes, f"u{dtype.itemsize}").view(dtype).astype(np.float32)
    v = v.clip(*extremes.view(np.int32)).astype(np.int32)
    if dtype == np.float16:
        v = v - (112 << 23) + 4096 >> 13
    elif dtype != np.float32:
        v = (v.view(np.float32) + 0.5).astype(int)
    pixels, at = np.where(levels > 0, v.astype(int), hole), -1
    for _ in range(bits.golomb(0)):
        at += bits.golomb(0) + 1
        pixels[at] = bits(size)
    return pixels


def read_frame(block, dtype, height, width):
    if block[0] == 0:
        return np.frombuffer(block[1:], dtype)
    end = 5 + int.from_bytes(block[1:5], "little")
    bits = Bits(block[5:end])
    read = {1: read_palette_frame, 2: read_log_frame}[block[0]]
    pixels = read(bits, lambda *scale: read_plane(bits, block[end:], height, width, *scale), dtype)
    return np.array(pixels, f"u{dtype.itemsize}").view(dtype)


def decode(data):
    magic, version, type_code, height, width, _ = struct.unpack_from("<4sHHIId", data)
    count, axis_count, checksum, end_magic = struct.unpack("<III4s", data[-16:])
    index = len(data) - 16 - 4 * axis_count - 8 * count
    assert (magic, end_magic, version) == (b"\x89FDC", b"\x89FDC", 1)
    assert checksum == zlib.crc32(data[:24] + data[index:-8])
    dtype = np.dtype(["uint16", "int16", "float16", "float32"][type_code])
    frames, start = [], 24
    for size, checksum in struct.iter_unpack("<II", data[index : index + 8 * count]):
        block, start = data[start : start + size], start + size
        assert checksum == zlib.crc32(block)
        frames.append(read_frame(block, dtype, height, width))
    axes = struct.unpack_from(f"<{axis_count}I", data, index + 8 * count)
    return np.array(frames).reshape(*axes, height, width)
