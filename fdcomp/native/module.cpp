// The `_fdcomp` extension: checks arrays, releases the GIL and calls the codecs.
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include "frame.h"
#include "kernels.h"
#include "rvl.h"

namespace py = pybind11;
using namespace py::literals;

namespace fdcomp {
namespace {

using Words = py::array_t<i16, py::array::c_style>;

// Holds a contiguous buffer of any item type still while the GIL is released.
class HeldBytes {
 public:
  explicit HeldBytes(const py::buffer& buffer) {
    if (PyObject_GetBuffer(buffer.ptr(), &view_, PyBUF_SIMPLE) != 0) throw py::error_already_set();
  }
  HeldBytes(const HeldBytes&) = delete;
  ~HeldBytes() { PyBuffer_Release(&view_); }

  ByteView view() const { return {static_cast<const u8*>(view_.buf), size_t(view_.len)}; }

 private:
  Py_buffer view_;
};

template <typename Encode>
py::bytes bytes_without_gil(Encode encode) {
  std::vector<u8> block;
  {
    py::gil_scoped_release released;
    block = encode();
  }
  return {reinterpret_cast<const char*>(block.data()), block.size()};
}

PixelType pixel_type(const py::dtype& dtype) {
  switch (dtype.char_()) {
    case 'H': return PixelType::kUint16;
    case 'h': return PixelType::kInt16;
    case 'e': return PixelType::kFloat16;
    case 'f': return PixelType::kFloat32;
    default: throw py::type_error("a frame must be uint16, int16, float16 or float32");
  }
}

size_t pixel_count(const py::array& frame) {
  if (size_t(frame.size()) > kMaxPixels) throw py::value_error("the frame has too many pixels");
  return frame.size();
}

FrameFormat frame_format(const py::array& frame) {
  if (frame.ndim() != 2 || pixel_count(frame) == 0 || !(frame.flags() & py::array::c_style) ||
      size_t(std::max(frame.shape(0), frame.shape(1))) > kMaxSide) {
    throw py::value_error("a frame must be a C-ordered matrix within the limits");
  }
  return {pixel_type(frame.dtype()), size_t(frame.shape(0)), size_t(frame.shape(1))};
}

py::bytes py_encode_frame(const py::array& frame, double max_rel_error) {
  const Frame source{frame_format(frame), frame.data()};
  if (!(max_rel_error >= 0 && max_rel_error < 1))
    throw py::value_error("the bound is out of range");
  return bytes_without_gil([&] { return encode_frame(source, max_rel_error); });
}

void py_decode_frame(const py::buffer& block, py::array& frame) {
  const MutableFrame target{frame_format(frame), frame.mutable_data()};
  const HeldBytes bytes(block);
  py::gil_scoped_release released;
  decode_frame(bytes.view(), target);
}

py::bytes py_encode_rvl(const Words& words) {
  const size_t count = pixel_count(words);
  const i16* pixels = words.data();
  return bytes_without_gil([&] { return encode_rvl(pixels, count); });
}

void py_decode_rvl(const py::buffer& block, Words& words) {
  const size_t count = pixel_count(words);
  i16* pixels = words.mutable_data();
  const HeldBytes bytes(block);
  py::gil_scoped_release released;
  decode_rvl(bytes.view(), pixels, count);
}

py::bytes py_encode_trvl(const Words& words, Words& held, Words& hole_counts, i16 change_threshold,
                         i16 invalidation_threshold) {
  const size_t count = pixel_count(words);
  if (pixel_count(held) != count || pixel_count(hole_counts) != count) {
    throw py::value_error("the frame and the state differ in size");
  }
  const i16* pixels = words.data();
  const TrvlState state{held.mutable_data(), hole_counts.mutable_data(), change_threshold,
                        invalidation_threshold};
  return bytes_without_gil([&] { return encode_trvl(pixels, count, state); });
}

}  // namespace
}  // namespace fdcomp

PYBIND11_MODULE(_fdcomp, module) {
  using namespace fdcomp;
  module.doc() = "The native codecs behind the fdcomp package.";
  module.attr("MAX_SIDE") = kMaxSide;
  module.attr("MAX_PIXELS") = kMaxPixels;
  module.attr("KERNELS") = kernels().name;
  auto& error = py::register_exception<FormatError>(module, "FormatError", PyExc_ValueError);
  error.attr("__module__") = "fdcomp";
  error.attr("__doc__") = "The bytes are not a depth file, or are damaged or past a limit.";

  module.def("encode_frame", py_encode_frame, "frame"_a.noconvert(), "max_rel_error"_a);
  module.def("decode_frame", py_decode_frame, "block"_a, "frame"_a.noconvert());
  module.def("encode_rvl", py_encode_rvl, "words"_a.noconvert());
  module.def("decode_rvl", py_decode_rvl, "block"_a, "words"_a.noconvert());
  module.def("encode_trvl", py_encode_trvl, "words"_a.noconvert(), "held"_a.noconvert(),
             "hole_counts"_a.noconvert(), "change_threshold"_a, "invalidation_threshold"_a);
}
