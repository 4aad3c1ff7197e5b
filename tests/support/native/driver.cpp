// The engine with no Python, for builds that Python cannot load: under a sanitizer, or for another
// CPU. test_builds.py writes its input, and holds its output against the reference.
//
//   driver            lists the instruction sets that run here
//   driver SET        checks that set's int8 products, then searches what standard input describes
#include <iomanip>
#include <iostream>
#include <random>
#include <sstream>
#ifdef _WIN32
#include <fcntl.h>
#include <io.h>
#endif

#include "engine/pool.h"

using namespace lenbeam;

namespace {

void check(bool holds, const char* what) {
  if (!holds) throw std::logic_error(what);
}

template <class T>
T read() {
  T value;
  check(bool(std::cin.read(reinterpret_cast<char*>(&value), sizeof value)), "the input is short");
  return value;
}

template <class T>
std::vector<T> read_list() {
  std::vector<T> values(read<int>());
  for (T& value : values) value = read<T>();
  return values;
}

const float* or_null(const std::vector<float>& values) {
  return values.empty() ? nullptr : values.data();
}

Weights read_weights(const Kernels& kernels) {
  Weights weights;
  for (int left = read<int>(); left > 0; --left) {
    const std::vector<char> letters = read_list<char>();
    const std::string name(letters.begin(), letters.end());
    const int rows = read<int>(), columns = read<int>(), kind = read<int>(), by_rows = read<int>();
    const auto values = read_list<float>(), bias = read_list<float>(), balance = read_list<float>();
    if (kind < 0)
      weights.tables.emplace(name, Table(values.data(), rows, columns));
    else
      weights.matrices.emplace(name,
                               Matrix(values.data(), rows, columns, or_null(bias), or_null(balance),
                                      Precision(kind), kernels.layout(Precision(kind), by_rows)));
  }
  return weights;
}

// A struct is a list of numbers: each of its fields in turn, and a list after its length.
template <class Value>
void read_fields(Value& value) {
  if constexpr (std::is_aggregate_v<Value>) {
    if (read<double>()) value.fields([](const char*, auto&... all) { (read_fields(all), ...); });
  } else if constexpr (std::is_same_v<Value, std::shared_ptr<Encoding>>) {
    value = std::make_shared<Encoding>();
  } else if constexpr (std::is_class_v<Value>) {
    value.resize(read<double>());
    for (auto& each : value) read_fields(each);
  } else if constexpr (std::is_enum_v<Value>) {
    value = Value(int(read<double>()));
  } else {
    value = read<double>();
  }
}

std::vector<Request> read_requests() {
  const Request kinds[] = {SearchRequest(), ScoreRequest(), LengthRequest()};
  std::vector<Request> requests(read<int>());
  for (Request& request : requests)
    std::visit([](auto& each) { read_fields(each); }, request = kinds[read<int>()]);
  return requests;
}

// As a line of JSON.
std::string describe(Job& job) {
  while (!job.wait(std::chrono::seconds(1))) continue;
  std::map<size_t, Answer> in_order;
  for (size_t place = 0; place < job.answer_count(); ++place) in_order.insert(job.answer(place));
  std::ostringstream out;
  out << std::setprecision(9) << "[null";
  for (const auto& [index, result] : in_order) {
    check(result.failure == Failure::kNone, "a sentence failed");
    out << ",[" << result.predicted_length;
    for (const std::vector<float>* values : {&result.log_probabilities, &result.attention}) {
      out << ",[null";
      for (float value : *values) out << "," << value;
      out << "]";
    }
    for (const Hypothesis& hypothesis : result.hypotheses) {
      out << ",[" << hypothesis.score << "," << hypothesis.log_probability << ","
          << hypothesis.capped;
      for (int token : hypothesis.tokens) out << "," << token;
      out << "]";
    }
    out << "]";
  }
  return out.str() + "]";
}

// Several callers at once, with cancelled jobs among theirs, must all get the same.
void search(const Kernels& kernels) {
  Spec spec;
  read_fields(spec);
  const Precision precision = Precision(read<int>());
  const Model model(kernels, spec, precision, read_weights(kernels));
  const Predictor predictor(model, read_weights(kernels));
  const std::vector<Request> requests = read_requests();
  Pool pool;
  Pool::Client clients[] = {{model, 3, 3}, {model, 2, 3}};
  const auto completions = std::make_shared<Completions>();
  std::string answers[2];
  std::vector<std::thread> callers;
  for (int i : {0, 1}) {
    callers.emplace_back([&, i] {
      const auto wanted = pool.submit(clients[i], requests, &predictor, i);
      const auto unwanted = pool.submit(clients[0], requests, &predictor, false);
      wanted->report_to(completions, i, 1);
      unwanted->wait(std::chrono::milliseconds(2));
      unwanted->cancel();
      answers[i] = describe(*wanted);
    });
  }
  for (std::thread& caller : callers) caller.join();
  check(answers[0] == answers[1], "two callers got different results");
  check(completions->take({}).size() == 2, "a job did not report exactly once");
  // Alone, a sentence is shared among the threads.
  const std::string alone = describe(*pool.submit(clients[0], {requests.back()}, &predictor, true));
  const size_t size = alone.size() - std::strlen("[null");
  check(answers[0].substr(answers[0].size() - size) == alone.substr(alone.size() - size),
        "a lone sentence got another result");
  std::cout << answers[0] << "\n";
  for (Pool::Client& client : clients) {
    pool.submit(client, requests, &predictor, false);  // It must be able to leave with work left.
    pool.leave(client);
  }
}

// Against a sum in plain integers, of the weights as they were packed. Rows that span 0 to 255 are
// quantised to themselves, and a third of all values are extremes.
void check_int8_is_exact(const Kernels& kernels) {
  constexpr int kRows = 13, kOutputs = 70, kInputs = 200;
  std::mt19937 random(1);
  const auto draw = [&](int low, int high) {
    return random() % 3 ? low + int(random() % (high - low + 1)) : random() % 2 ? low : high;
  };
  std::vector<float> weights(kOutputs * kInputs);
  for (float& weight : weights) weight = draw(-127, 127);
  std::fill_n(&weights[0], kInputs, 127);
  std::fill_n(&weights[kInputs], kInputs, -127);
  const Layout layout = kernels.int8_layout;
  const Matrix matrix(weights.data(), kOutputs, kInputs, nullptr, nullptr, Precision::kInt8,
                      layout);
  RowBuffer in_buffer(kInputs), out_buffer(kOutputs);
  const Rows in = in_buffer.rows(kRows), out = out_buffer.rows(kRows);
  for (int row = 0; row < kRows; ++row)
    for (int i = 0; i < kInputs; ++i) in[row][i] = row == 0 || i == 0 ? 255 : draw(0, 255);
  Scratch scratch;
  kernels.linear(matrix, in, Epilogue::kStore, out, scratch);
  for (int row = 0; row < kRows; ++row) {
    for (int output = 0; output < kOutputs; ++output) {
      int sum = 0;
      for (int i = 0; i < kInputs; ++i) {
        const size_t place = layout.place(output, i / 4, matrix.words) * 4 + i % 4;
        sum += int(in[row][i]) * int8_t(matrix.packed[place]);
      }
      check(out[row][output] == sum * matrix.scales[output], "an int8 product is not exact");
    }
  }
}

// No model has such a sight yet. With equal scores, a query gets the mean of the values in reach.
void check_causal_blocks(const AttentionKernels& attention) {
  constexpr int kLength = 270, kQueries = 31, kWidth = 16, kReach = 140;
  RowBuffer zeros(kWidth), value_buffer(kWidth), out_buffer(kWidth);
  const Rows values = value_buffer.rows(kLength), out = out_buffer.rows(kQueries);
  for (int position = 0; position < kLength; ++position) values[position][position % kWidth] = 1;
  Buffer<uint8_t> memory;
  memory.reserve(attention.blocks_bytes(kWidth, kLength));
  attention.write_blocks(zeros.rows(kLength), values, kWidth, nullptr, memory.data());
  Scratch scratch;
  attention.attend_blocks(zeros.rows(kQueries), {memory.data(), kLength, kWidth},
                          {true, kLength - kQueries, kReach}, out, {}, 0, scratch);
  for (int row = 0; row < kQueries; ++row) {
    for (int column = 0; column < kWidth; ++column) {
      float sum = 0;
      for (int back = 0; back < kReach; ++back)
        sum += values[kLength - kQueries + row - back][column];
      check(std::abs(out[row][column] * kReach - sum) < 0.01 * sum, "a query saw the wrong keys");
    }
  }
}

}  // namespace

int main(int count, char** arguments) {
#ifdef _WIN32
  _setmode(0, _O_BINARY);
#endif
  std::ios::sync_with_stdio(false);
  if (count == 1) {
    for (const InstructionSet& set : instruction_sets())
      if (set.supported) std::cout << set.name << "\n";
    return 0;
  }
  const Kernels& kernels = kernels_for(arguments[1]);
  check_int8_is_exact(kernels);
  check_causal_blocks(kernels.float32_attention);
  check_causal_blocks(kernels.int8_attention);
  for (int left = read<int>(); left > 0; --left) search(kernels);
}
