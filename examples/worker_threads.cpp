// Classifies files in three stages that queues join: one thread reads, several run the model, and one prints. The
// workers share an engine, and so its weights and plans. Each has a session of its own.
//   build/examples/worker_threads MODEL.onnx INPUT.npy...
#include <algorithm>
#include <condition_variable>
#include <deque>
#include <future>
#include <iostream>
#include <mutex>
#include <optional>
#include <thread>
#include <weft/weft.hpp>

namespace {

constexpr size_t worker_count = 4;

// It is bounded, so a stage that runs ahead waits for the next.
template <typename T>
class Queue {
 public:
  void push(T item) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return items_.size() < 2 * worker_count; });
    items_.push_back(std::move(item));
    changed_.notify_all();
  }

  // Nothing, once the queue is closed and empty.
  std::optional<T> pop() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return is_closed_ || !items_.empty(); });
    if (items_.empty()) return std::nullopt;
    T item = std::move(items_.front());
    items_.pop_front();
    changed_.notify_all();
    return item;
  }

  void close() {
    const std::lock_guard lock(mutex_);
    is_closed_ = true;
    changed_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<T> items_;
  bool is_closed_ = false;
};

using Scores = std::vector<float>;

struct Request {
  weft::LoadedTensor input;
  std::promise<Scores> scores;
};

// Answers queue up in the order of the files, whichever worker ends first. A failure travels as its file's answer.
void read_files(const std::vector<std::string> &paths, Queue<Request> &requests, Queue<std::future<Scores>> &answers) {
  for (const std::string &path : paths) {
    Request request;
    answers.push(request.scores.get_future());
    try {
      request.input = weft::LoadedTensor(path);
    } catch (const weft::Error &) {
      request.scores.set_exception(std::current_exception());
      continue;
    }
    requests.push(std::move(request));
  }
  requests.close();
  answers.close();
}

void run_requests(weft::Session session, Queue<Request> &requests) {
  while (std::optional<Request> request = requests.pop()) {
    try {
      session.infer({{weft_graph_input_name(session.graph(), 0), request->input.get()}});
      request->scores.set_value(weft::to_vector<float>(session.output(0)));
    } catch (const weft::Error &) {
      request->scores.set_exception(std::current_exception());
    }
  }
}

bool print_answers(const std::vector<std::string> &paths, Queue<std::future<Scores>> &answers) {
  bool all_ran = true;
  for (auto path = paths.begin(); auto answer = answers.pop(); ++path) {
    try {
      const Scores scores = answer->get();
      const auto best = std::max_element(scores.begin(), scores.end());
      if (best != scores.end())
        std::cout << *path << ": class " << best - scores.begin() << ", score " << *best << '\n';
    } catch (const weft::Error &error) {
      std::cerr << *path << ": " << error.what() << '\n';
      all_ran = false;
    }
  }
  return all_ran;
}

bool classify(const std::string &model, const std::vector<std::string> &paths) {
  const weft::Engine engine(weft::Graph::load(model));
  std::vector<weft::Session> sessions;
  while (sessions.size() < worker_count) sessions.emplace_back(engine);
  std::cout << worker_count << " workers on " << engine.device()->name << '\n';

  Queue<Request> requests;
  Queue<std::future<Scores>> answers;
  std::vector<std::thread> threads;
  threads.emplace_back(read_files, std::cref(paths), std::ref(requests), std::ref(answers));
  for (weft::Session &session : sessions) threads.emplace_back(run_requests, std::move(session), std::ref(requests));
  const bool all_ran = print_answers(paths, answers);
  for (std::thread &thread : threads) thread.join();
  return all_ran;
}

}  // namespace

int main(int argc, char **argv) try {
  if (argc < 3) throw std::invalid_argument("usage: worker_threads MODEL INPUT...");
  return classify(argv[1], {argv + 2, argv + argc}) ? 0 : 1;
} catch (const std::exception &error) {
  std::cerr << error.what() << '\n';
  return 1;
}
