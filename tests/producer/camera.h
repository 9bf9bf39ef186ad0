// A simulated camera. Tests steer it through files in the folder that holds the compiled .cti:
//
//   power          exists while the camera is on; new contents mean that it has rebooted
//   camera.xml     its GenICam description
//   sensor         "width height padding": what Width and Height are at boot, and spare bytes after each row
//   scene          the bytes that an exposure delivers, in the wire format. It adds noise:
//                  about one pixel in 16 changes by one grey level. The shortest exposure is black
//   wire           a FIFO: 'p' is a pulse on Line0, 's' a frame that nobody triggered
//   started        written by the camera at each AcquisitionStart: "exposure_time pixel_format"
//   exposed        made by the camera at each exposure
//   commanded      made by VendorCommand
//   closed         made when the camera has been closed
//
// Faults that strike once, and are then deleted:  drop, incomplete, crash, slow_once_ms (a longer transfer)
// Faults that last while the file exists:         hang, silent (an absent camera gives only timeouts),
//                                                 ignore_format, ignore_trigger, no_stamps,
//                                                 frozen (the last pixels again), half_frozen (their lower half),
//                                                 behind (each trigger gives the frame of the one before),
//                                                 skip_ids (each software trigger uses up a frame id),
//                                                 stall (no frames, though the registers answer),
//                                                 outlast (a frame on its way survives a restart of the stream)
// Vendors' ways, while the file exists:           no_events, bad_urls (but for the camera's; the stream has none),
//                                                 bad_interface (the first one fails), in_use, locks_source (while
//                                                 acquiring), broken_system, broken_stream, error (the last one's text)
// Numbers:                                        register_ms, transfer_ms, first_id, clock_step_ms, restart_ms,
//                                                 close_ms, more_interfaces (all see the camera), search_ms (on each),
//                                                 answer_ms (a shorter search misses the camera)
#pragma once

#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <deque>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <optional>
#include <sstream>
#include <thread>
#include <utility>
#include <vector>

#include "gentl.h"

using Clock = std::chrono::steady_clock;
using Lock = std::unique_lock<std::mutex>;
using std::chrono::milliseconds;

inline std::filesystem::path control(const char* name) {
  Dl_info library;
  dladdr(reinterpret_cast<void*>(&control), &library);
  return std::filesystem::path(library.dli_fname).parent_path() / name;
}
inline bool present(const char* name) { return access(control(name).c_str(), F_OK) == 0; }
inline bool strikes(const char* name) { return unlink(control(name).c_str()) == 0; }
inline std::string contents(const char* name) {
  std::ostringstream text;
  text << std::ifstream(control(name)).rdbuf();
  return text.str();
}
inline long number(const char* name) { return std::atol(contents(name).c_str()); }

// What a faulty producer does to whoever calls it. A hang outlives its cause, as a deadlock would.
inline void misbehave() {
  if (strikes("crash")) std::raise(SIGSEGV);
  if (present("hang")) std::this_thread::sleep_for(std::chrono::hours(1));
}

// The register map. camera.xml gives each of these its address, four bytes apart.
struct Registers {
  uint32_t width, height, pixel_format = 0x01080001, payload_size, acquisition_mode, acquisition_start,
      acquisition_stop, trigger_selector, trigger_mode, trigger_source, trigger_software, frame_rate = 10,
      exposure_time = 1000, reverse_x, parameters_locked, latch, latched_ticks, vendor_command;
};
enum { SOURCE_SOFTWARE = 0, SOURCE_LINE0 = 1, SHORTEST_EXPOSURE = 10 };

struct Buffer {
  char* memory;
  size_t size;
  void* user_pointer;
  size_t filled = 0;
  uint64_t frame_id = 0, ticks = 0;
};

// A frame that is still inside the camera.
struct Held {
  std::vector<char> bytes;
  uint64_t frame_id, ticks;
};

class Camera {
 public:
  std::mutex mutex;
  std::condition_variable changed;
  Registers registers{};
  size_t padding = 0;
  std::deque<Buffer*> empty, filled;
  bool streaming = false;

  bool alive() const { return present("power") && contents("power") == boot_; }

  size_t payload_size() const {
    const size_t bits_per_pixel = registers.pixel_format >> 16 & 0xff;
    return (registers.width * bits_per_pixel / 8 + padding) * registers.height;
  }

  Error open() {
    if (!present("power")) return ERR_IO;
    boot_ = contents("power");
    opened_ = Clock::now();
    std::ifstream(control("sensor")) >> registers.width >> registers.height >> padding;
    std::thread(&Camera::listen_to_wire, this).detach();
    return SUCCESS;
  }

  // Acts on a register that has just been written.
  void written(const uint32_t* address, const Registers& before) {
    if (address == &registers.pixel_format && present("ignore_format")) registers = before;
    if (address == &registers.trigger_source && acquiring_ && present("locks_source")) registers = before;
    if (address == &registers.vendor_command) registers = before, std::ofstream{control("commanded")};
    if (address == &registers.latch) registers.latched_ticks = ticks();
    if (address == &registers.trigger_software && acquiring_ && registers.trigger_source == SOURCE_SOFTWARE) {
      ++triggers_;
      if (present("skip_ids")) take_id();
    }
    if (address == &registers.acquisition_stop) acquiring_ = false;
    if (address == &registers.acquisition_start) {
      acquiring_ = true;
      triggers_ = 0;
      next_id_ = std::max(1L, number("first_id"));
      std::ofstream(control("started")) << registers.exposure_time << ' ' << registers.pixel_format;
    }
    changed.notify_all();
  }

  void start_stream() {
    streaming = true;
    sensor_ = std::thread(&Camera::run_sensor, this);
  }

  void stop_stream() {
    {
      Lock lock(mutex);
      streaming = false;
    }
    changed.notify_all();
    if (sensor_.joinable()) sensor_.join();
  }

 private:
  std::string boot_;
  std::thread sensor_;
  bool acquiring_ = false;
  int triggers_ = 0;
  uint64_t next_id_ = 1, exposures_ = 0;
  Clock::time_point opened_, survivor_due_;
  std::vector<char> last_bytes_;
  std::optional<Held> behind_, survivor_;

  // Of 10 µs, which no feature states.
  uint32_t ticks() const {
    return (Clock::now() - opened_ + milliseconds(1000000 + number("clock_step_ms"))) / std::chrono::microseconds(10);
  }

  uint64_t take_id() {
    const uint64_t frame_id = next_id_;
    next_id_ = next_id_ % 65535 + 1;  // As in GigE Vision 1, which never uses 0.
    return frame_id;
  }

  void listen_to_wire() {
    const int wire = ::open(control("wire").c_str(), O_RDWR);
    for (char signal; read(wire, &signal, 1) == 1;) {
      Lock lock(mutex);
      if (acquiring_ && (signal == 's' || registers.trigger_source == SOURCE_LINE0)) ++triggers_;
      changed.notify_all();
    }
  }

  void run_sensor() {
    Lock lock(mutex);
    if (survivor_ && !changed.wait_until(lock, survivor_due_, [this] { return !streaming; })) {
      if (!empty.empty()) {
        Buffer* buffer = empty.front();
        empty.pop_front();
        put(*survivor_, *buffer);
        filled.push_back(buffer);
        changed.notify_all();
      }
      survivor_.reset();
    }
    auto next_free_frame = Clock::now();
    while (streaming) {
      const bool free_running = acquiring_ && (!registers.trigger_mode || present("ignore_trigger"));
      if (triggers_ > 0) {
        --triggers_;
        expose(lock);
      } else if (!free_running) {
        changed.wait(lock);
        next_free_frame = Clock::now();
      } else if (changed.wait_until(lock, next_free_frame) == std::cv_status::timeout) {
        next_free_frame += std::chrono::microseconds(1000000 / registers.frame_rate);
        expose(lock);
      }
    }
  }

  void expose(Lock& lock) {
    if (!alive() || present("stall")) return;
    const uint64_t frame_id = take_id();
    if (strikes("drop") || empty.empty()) return;
    Buffer* buffer = empty.front();
    empty.pop_front();
    const size_t wanted = std::min(buffer->size, payload_size() / (strikes("incomplete") ? 2 : 1));
    const bool is_dark = registers.exposure_time == SHORTEST_EXPOSURE;
    const size_t bits_per_pixel = registers.pixel_format >> 16 & 0xff;
    // The scene is chosen at the moment of the stamp, however long it then takes to read.
    std::ifstream scene(control("scene"), std::ios::binary);
    buffer->frame_id = frame_id;
    buffer->ticks = ticks();
    lock.unlock();
    if (!present("exposed")) std::ofstream{control("exposed")};
    buffer->filled = scene.read(buffer->memory, wanted).gcount();
    add_noise(*buffer, bits_per_pixel);
    if (is_dark) std::fill_n(buffer->memory, buffer->filled, 0);
    freeze(*buffer);
    const bool has_frame = fall_behind(*buffer);
    const auto due = Clock::now() + milliseconds(number("transfer_ms") + number("slow_once_ms"));
    strikes("slow_once_ms");
    lock.lock();
    if (!has_frame) return empty.push_back(buffer);
    if (changed.wait_until(lock, due, [this] { return !streaming; })) {
      if (present("outlast")) survivor_ = take(*buffer), survivor_due_ = due;
      return;
    }
    filled.push_back(buffer);
    changed.notify_all();
  }

  // Flips the least of a pixel's top eight bits, in other pixels for each of 16 frames.
  void add_noise(Buffer& buffer, size_t bits_per_pixel) {
    const size_t step = bits_per_pixel == 10 ? 5 : bits_per_pixel == 12 ? 3 : bits_per_pixel == 16 ? 2 : 1;
    const char bit = bits_per_pixel == 16 ? 0x10 : 0x01;
    for (size_t at = exposures_++ % 16 * step + (step > 2 ? step - 1 : 0); at < buffer.filled; at += 16 * step)
      buffer.memory[at] ^= bit;
  }

  void freeze(Buffer& buffer) {
    if (!present("frozen") && !present("half_frozen")) return last_bytes_.clear();
    const size_t from = present("frozen") ? 0 : buffer.filled / 2;
    if (last_bytes_.size() == buffer.filled)
      std::copy(last_bytes_.begin() + from, last_bytes_.end(), buffer.memory + from);
    last_bytes_ = take(buffer).bytes;
  }

  // Swaps the frame for the one before it. False if there is none yet.
  bool fall_behind(Buffer& buffer) {
    std::optional<Held> earlier = std::exchange(behind_, std::nullopt);
    if (!present("behind")) return true;
    behind_ = take(buffer);
    if (earlier) put(*earlier, buffer);
    return earlier.has_value();
  }

  static Held take(const Buffer& buffer) {
    return {{buffer.memory, buffer.memory + buffer.filled}, buffer.frame_id, buffer.ticks};
  }

  static void put(const Held& held, Buffer& buffer) {
    buffer.filled = std::min(buffer.size, held.bytes.size());
    std::copy_n(held.bytes.begin(), buffer.filled, buffer.memory);
    buffer.frame_id = held.frame_id;
    buffer.ticks = held.ticks;
  }
};
