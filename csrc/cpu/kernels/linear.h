// A linear layer with its activation, gate or residual sum as the product's epilogue.

template <Epilogue kEpilogue>
struct WriteResults {
  Rows out;

  template <int kVectors>
  LENBEAM_INLINE void operator()(int row, int column, const Floats (&results)[kVectors]) const {
    float* place = out[row] + column;
    LENBEAM_UNROLL
    for (int v = 0; v < kVectors; ++v, place += kLanes) {
      Floats y = results[v];
      if constexpr (kEpilogue == Epilogue::kAdd) y += load(place);
      if constexpr (kEpilogue == Epilogue::kMultiply) y *= load(place);
      if constexpr (kEpilogue == Epilogue::kRelu) y = max(Floats{}, y);
      if constexpr (kEpilogue == Epilogue::kGelu) y = gelu(y);
      if constexpr (kEpilogue == Epilogue::kGeluTanh) y = gelu_tanh(y);
      if constexpr (kEpilogue == Epilogue::kSwish) y = times_sigmoid(y, y);
      store(place, y);
    }
  }
};

inline int64_t linear(const Matrix& matrix, Rows in, Epilogue epilogue, Rows out,
                      Scratch& scratch) {
  switch (epilogue) {
    case Epilogue::kStore:
      return multiply(matrix, in, scratch, WriteResults<Epilogue::kStore>{out});
    case Epilogue::kAdd:
      return multiply(matrix, in, scratch, WriteResults<Epilogue::kAdd>{out});
    case Epilogue::kMultiply:
      return multiply(matrix, in, scratch, WriteResults<Epilogue::kMultiply>{out});
    case Epilogue::kRelu:
      return multiply(matrix, in, scratch, WriteResults<Epilogue::kRelu>{out});
    case Epilogue::kGelu:
      return multiply(matrix, in, scratch, WriteResults<Epilogue::kGelu>{out});
    case Epilogue::kGeluTanh:
      return multiply(matrix, in, scratch, WriteResults<Epilogue::kGeluTanh>{out});
    case Epilogue::kSwish:
      return multiply(matrix, in, scratch, WriteResults<Epilogue::kSwish>{out});
  }
  __builtin_unreachable();
}
