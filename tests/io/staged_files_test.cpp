// A directory is replaced completely or not at all. Signals are injected at each system call that
// changes a name, by replacing its libc wrapper.
#include "io/files/staged_files.hpp"

#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <map>
#include <thread>

#include "support/catch.hpp"
#include "support/files.hpp"

namespace {

int injected_signal = 0;
int calls_before_signal = 0;
bool is_swap_supported = true;
std::atomic<int> sync_count = 0;
std::atomic<int> sync_count_at_first_link = -1;

void inject_signal() {
  if (injected_signal != 0 && calls_before_signal-- == 0) kill(getpid(), injected_signal);
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" int linkat(int old_directory, const char* old_path, int new_directory,
                      const char* new_path, int flags) noexcept {
  inject_signal();
  if (sync_count_at_first_link < 0) sync_count_at_first_link = sync_count.load();
  return static_cast<int>(
      syscall(SYS_linkat, old_directory, old_path, new_directory, new_path, flags));
}

extern "C" int renameat2(int old_directory, const char* old_path, int new_directory,
                         const char* new_path, unsigned flags) noexcept {
  inject_signal();
  return static_cast<int>(syscall(SYS_renameat2, old_directory, old_path, new_directory, new_path,
                                  is_swap_supported ? flags : ~0U));
}

extern "C" int fsync(int /*descriptor*/) {
  ++sync_count;
  return 0;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

namespace npuref {
namespace {

namespace fs = std::filesystem;
using Snapshot = std::map<std::string, std::string>;

struct DirectoryFixture {
  test::TemporaryDirectory parent;

  DirectoryFixture() { reset(); }
  ~DirectoryFixture() { is_swap_supported = true; }

  void reset() const {
    fs::remove_all(parent / "out");
    for (const char* name : {"a", "sub/b", "stale/c"})
      parent.write(std::string("out/") + name, "old");
    parent.write("out/user/notes", "the user's");
  }

  void stage(io::StagedFiles& files, const std::string& content) const {
    for (const char* name : {"a", "sub/b", "added/d"})
      files.add_text(parent / "out/" + name, content);
    files.add_removal(parent / "out/stale/c");
  }

  void update(const std::string& content) const {
    io::StagedFiles files(parent / "out", io::StagedFiles::Ownership::owned);
    stage(files, content);
    files.commit();
  }

  /// Every path that starts with `prefix`, with the content of a file.
  [[nodiscard]] Snapshot take_snapshot(const std::string& prefix = "") const {
    Snapshot snapshot;
    for (const std::string& name : parent.listing()) {
      if (!name.starts_with(prefix)) continue;
      snapshot[name] = fs::is_directory(parent / name) ? "" : parent.read(name);
    }
    return snapshot;
  }

  [[nodiscard]] static Snapshot make_updated_snapshot(const std::string& content) {
    return {{"out", ""},       {"out/a", content},
            {"out/added", ""}, {"out/added/d", content},
            {"out/sub", ""},   {"out/sub/b", content},
            {"out/user", ""},  {"out/user/notes", "the user's"}};
  }

  [[nodiscard]] ino_t get_inode() const {
    struct stat status{};
    stat((parent / "out").c_str(), &status);
    return status.st_ino;
  }
};

}  // namespace

TEST_CASE_METHOD(DirectoryFixture, "a signal at any step leaves the old or the new directory") {
  const auto [signal, can_swap] = GENERATE(table<int, bool>(
      {{SIGKILL, true}, {SIGTERM, true}, {SIGINT, true}, {SIGQUIT, true}, {SIGTERM, false}}));
  is_swap_supported = can_swap;
  const Snapshot old_snapshot = take_snapshot();
  int step = 0;
  for (;; ++step) {
    CAPTURE(signal, can_swap, step);
    const pid_t child = fork();
    if (child == 0) {
      const rlimit no_core_dump{};
      setrlimit(RLIMIT_CORE, &no_core_dump);
      std::signal(signal, SIG_DFL);
      injected_signal = signal;
      calls_before_signal = step;
      update("new");
      _exit(0);
    }
    int status = 0;
    waitpid(child, &status, 0);
    if (WIFEXITED(status)) break;
    REQUIRE(WTERMSIG(status) == signal);
    // Only SIGKILL may leave anything beside the directory, which the next writer removes.
    const Snapshot snapshot = take_snapshot(signal == SIGKILL ? "out" : "");
    CHECK((snapshot == old_snapshot || snapshot == make_updated_snapshot("new")));
    update("newer");
    CHECK(take_snapshot() == make_updated_snapshot("newer"));
    reset();
  }
  CHECK(step >= 8);
  CHECK(take_snapshot() == make_updated_snapshot("new"));
}

TEST_CASE_METHOD(DirectoryFixture, "a rename that fails undoes the earlier ones") {
  io::StagedFiles files(parent / "out", io::StagedFiles::Ownership::owned);
  stage(files, "new");
  parent.write("out/added/d/obstacle", "");
  const Snapshot before = take_snapshot();
  CHECK_THROWS_WITH(files.commit(), ContainsSubstring("cannot replace"));
  CHECK(take_snapshot() == before);
}

TEST_CASE_METHOD(DirectoryFixture, "concurrent writers leave one complete set") {
  is_swap_supported = GENERATE(true, false);
  for (int round = 0; round < 8; ++round) {
    {
      std::vector<std::jthread> writers;
      for (const char* content : {"1", "2", "3", "4"}) {
        writers.emplace_back([this, content] { update(content); });
      }
    }
    CHECK(take_snapshot() == make_updated_snapshot(parent.read("out/a")));
  }
}

TEST_CASE_METHOD(DirectoryFixture, "the directory, modes and symbolic links are kept") {
  const ino_t inode = get_inode();
  fs::permissions(parent / "out/a", fs::perms{0604});
  const bool has_link = GENERATE(false, true);
  if (has_link) {
    fs::rename(parent / "out/a", parent / "target");
    fs::create_symlink("../target", parent / "out/a");
  }
  update("new");
  CHECK(get_inode() == inode);
  CHECK(parent.read("out/a") == "new");
  CHECK(fs::status(parent / "out/a").permissions() == fs::perms{0604});
  CHECK(fs::is_symlink(parent / "out/a") == has_link);

  fs::create_symlink("absent", parent / "dangling");
  io::write_text(parent / "dangling", "created");
  CHECK(parent.read("absent") == "created");
  fs::create_symlink("loop", parent / "loop");
  CHECK_THROWS_WITH(io::write_text(parent / "loop", ""), ContainsSubstring("symbolic links"));
}

TEST_CASE_METHOD(DirectoryFixture, "data is synced before it replaces anything, and only then") {
  sync_count = 0;
  io::write_text(parent / "scratch/new", "text");
  CHECK(sync_count == 0);
  sync_count_at_first_link = -1;
  update("new");
  CHECK(sync_count_at_first_link == 3);
}

TEST_CASE_METHOD(DirectoryFixture, "no directory is created before the commit") {
  const Snapshot before = take_snapshot();
  io::StagedFiles files(parent / "x/y");
  files.add_text(parent / "x/y/z/file", "text");
  CHECK(take_snapshot() == before);
  files.commit();
  CHECK(parent.read("x/y/z/file") == "text");
}

}  // namespace npuref
