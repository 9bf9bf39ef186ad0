// A GenTL producer with one simulated camera (see camera.h). It answers the calls that harvesters makes,
// and opens no socket.
#include "camera.h"

namespace {

// Never destroyed: its threads may outlive the library's users.
Camera& camera = *new Camera;

// A handle needs only to be distinct.
char system_module, interfaces[10], device_module, remote_device, stream_module, new_buffer_event;
char* searched_interface;
bool camera_has_answered;

constexpr uint64_t DESCRIPTION_ADDRESS = 0x10000;

Error give(Handle* out, char& module) {
  *out = &module;
  return SUCCESS;
}

Error give(uint32_t* out, uint32_t count) {
  *out = count;
  return SUCCESS;
}

Error name(char* buffer, size_t* size, const std::string& text) {
  return Answer{nullptr, buffer, size}.text(text);
}

void take_time(const char* control) { std::this_thread::sleep_for(milliseconds(number(control))); }

std::string description_url(Handle port) {
  if (present("bad_urls") && port != &remote_device) return "no such place";
  std::ostringstream url;
  url << std::hex << "local:camera.xml;" << DESCRIPTION_ADDRESS << ';' << contents("camera.xml").size();
  return url.str();
}

Error reach_registers(uint64_t address, size_t size) {
  misbehave();
  take_time("register_ms");
  if (!camera.alive()) return ERR_IO;
  return address + size <= sizeof(Registers) ? SUCCESS : ERR_INVALID_ADDRESS;
}

}  // namespace

#define QUERY int32_t what, int32_t *type, void *buffer, size_t *size
#define ANSWER (Answer{type, buffer, size})

extern "C" {

// The library and its system module

Error GCInitLib() { return SUCCESS; }
Error GCCloseLib() { return SUCCESS; }
Error GCGetLastError(int32_t* code, char* text, size_t* size) {
  *code = ERR_GENERIC;
  return name(text, size, present("error") ? contents("error") : "test producer");
}
Error GCGetInfo(QUERY) {
  switch (what) {
    case TL_INFO_TLTYPE: return ANSWER.text("Custom");
    case TL_INFO_CHAR_ENCODING: return ANSWER.int32(0);
    case TL_INFO_VER_MAJOR: return ANSWER.uint32(1);
    case TL_INFO_VER_MINOR: return ANSWER.uint32(5);
    default: return ANSWER.text("testcam");
  }
}
Error TLOpen(Handle* out) { return present("broken_system") ? ERR_GENERIC : give(out, system_module); }
Error TLClose(Handle) { return SUCCESS; }
Error TLGetInfo(Handle, QUERY) { return GCGetInfo(what, type, buffer, size); }
Error TLUpdateInterfaceList(Handle, bool*, uint64_t) { return SUCCESS; }
Error TLGetNumInterfaces(Handle, uint32_t* out) { return give(out, 1 + number("more_interfaces")); }
Error TLGetInterfaceID(Handle, uint32_t index, char* id, size_t* size) { return name(id, size, std::to_string(index)); }
Error TLOpenInterface(Handle, const char* id, Handle* out) { return give(out, interfaces[std::atoi(id)]); }

// The interface

Error IFGetInfo(Handle, QUERY) { return ANSWER.text(what == INTERFACE_INFO_TLTYPE ? "Custom" : "bench"); }
Error TLGetInterfaceInfo(Handle, const char*, QUERY) { return IFGetInfo(nullptr, what, type, buffer, size); }
Error IFClose(Handle) { return SUCCESS; }
Error IFGetParentTL(Handle, Handle* out) { return give(out, system_module); }
Error IFUpdateDeviceList(Handle interface, bool* changed, uint64_t timeout_ms) {
  misbehave();
  if (interface == interfaces && present("bad_interface")) return ERR_IO;
  take_time("search_ms");
  searched_interface = static_cast<char*>(interface);
  camera_has_answered = present("power") && long(timeout_ms) >= number("answer_ms");
  if (changed) *changed = true;
  return SUCCESS;
}
Error IFGetNumDevices(Handle, uint32_t* out) { return give(out, camera_has_answered); }
Error IFGetDeviceID(Handle, uint32_t, char* id, size_t* size) { return name(id, size, "camera"); }
Error IFOpenDevice(Handle, const char*, int32_t, Handle* out) {
  if (present("in_use")) return ERR_ACCESS_DENIED;
  *out = &device_module;
  return camera.open();
}

// The device

Error DevGetInfo(Handle, QUERY) {
  switch (what) {
    case DEVICE_INFO_VENDOR: return ANSWER.text("tilewatch");
    case DEVICE_INFO_MODEL: return ANSWER.text("Test camera");
    case DEVICE_INFO_TLTYPE: return ANSWER.text("Custom");
    case DEVICE_INFO_ACCESS_STATUS: return ANSWER.int32(DEVICE_ACCESS_STATUS_READWRITE);
    case DEVICE_INFO_SERIAL_NUMBER: return ANSWER.text("0042");
    case DEVICE_INFO_TIMESTAMP_FREQUENCY: return ERR_NOT_IMPLEMENTED;
    default: return ANSWER.text("camera");
  }
}
Error IFGetDeviceInfo(Handle, const char*, QUERY) { return DevGetInfo(nullptr, what, type, buffer, size); }
Error DevClose(Handle) {
  take_time("close_ms");
  std::ofstream{control("closed")};
  return SUCCESS;
}
Error DevGetParentIF(Handle, Handle* out) { return give(out, *searched_interface); }
Error DevGetPort(Handle, Handle* out) { return give(out, remote_device); }
Error DevGetNumDataStreams(Handle, uint32_t* out) { return give(out, 1); }
Error DevGetDataStreamID(Handle, uint32_t, char* id, size_t* size) { return name(id, size, "stream"); }
Error DevOpenDataStream(Handle, const char*, Handle* out) { return give(out, stream_module); }

// Ports. Every module gives the camera's description and registers.

Error GCGetPortInfo(Handle, QUERY) {
  switch (what) {
    case PORT_INFO_TLTYPE: return ANSWER.text("Custom");
    case PORT_INFO_PORTNAME: return ANSWER.text("Device");
    case PORT_INFO_LITTLE_ENDIAN:
    case PORT_INFO_ACCESS_READ:
    case PORT_INFO_ACCESS_WRITE: return ANSWER.boolean(true);
    case PORT_INFO_BIG_ENDIAN:
    case PORT_INFO_ACCESS_NA:
    case PORT_INFO_ACCESS_NI: return ANSWER.boolean(false);
    default: return ANSWER.text("testcam");
  }
}
Error GCGetNumPortURLs(Handle port, uint32_t* out) {
  return port == &stream_module && present("bad_urls") ? ERR_NOT_IMPLEMENTED : give(out, 1);
}
Error GCGetPortURL(Handle port, char* url, size_t* size) {
  return port == &stream_module && present("bad_urls") ? ERR_NOT_IMPLEMENTED : name(url, size, description_url(port));
}
Error GCGetPortURLInfo(Handle port, uint32_t, QUERY) {
  if (what == URL_INFO_URL) return ANSWER.text(description_url(port));
  return what <= URL_INFO_FILE_VER_SUBMINOR ? ANSWER.int32(1) : ERR_NOT_IMPLEMENTED;
}
Error GCReadPort(Handle, uint64_t address, void* out, size_t* size) {
  if (address >= DESCRIPTION_ADDRESS) {
    contents("camera.xml").copy(static_cast<char*>(out), *size, address - DESCRIPTION_ADDRESS);
    return SUCCESS;
  }
  if (Error error = reach_registers(address, *size)) return error;
  Lock lock(camera.mutex);
  camera.registers.payload_size = camera.payload_size();
  std::memcpy(out, reinterpret_cast<char*>(&camera.registers) + address, *size);
  return SUCCESS;
}
Error GCWritePort(Handle, uint64_t address, const void* value, size_t* size) {
  if (Error error = reach_registers(address, *size)) return error;
  Lock lock(camera.mutex);
  const Registers before = camera.registers;
  uint32_t* target = reinterpret_cast<uint32_t*>(&camera.registers) + address / 4;
  std::memcpy(target, value, *size);
  camera.written(target, before);
  return SUCCESS;
}

// The event that announces a filled buffer

Error GCRegisterEvent(Handle module, int32_t event, Handle* out) {
  const bool known = module == &stream_module && event == EVENT_NEW_BUFFER;
  if (known) return give(out, new_buffer_event);
  return present("no_events") ? ERR_NOT_AVAILABLE : ERR_NOT_IMPLEMENTED;
}
Error GCUnregisterEvent(Handle, int32_t) { return SUCCESS; }
Error EventGetInfo(Handle, QUERY) {
  if (what == EVENT_EVENT_TYPE) return ANSWER.int32(EVENT_NEW_BUFFER);
  if (what == EVENT_SIZE_MAX || what == EVENT_INFO_DATA_SIZE_MAX) return ANSWER.count(2 * sizeof(Handle));
  return ERR_NOT_IMPLEMENTED;
}
Error EventGetData(Handle, void* out, size_t* size, uint64_t timeout_ms) {
  if (present("broken_stream")) return ERR_GENERIC;
  Lock lock(camera.mutex);
  if (!camera.changed.wait_for(lock, milliseconds(timeout_ms), [] { return !camera.filled.empty(); }))
    return camera.alive() || present("silent") ? ERR_TIMEOUT : ERR_IO;
  const Handle data[] = {camera.filled.front(), camera.filled.front()->user_pointer};
  camera.filled.pop_front();
  return Answer{nullptr, out, size}.bytes(0, data, sizeof data);
}
Error EventGetDataInfo(Handle, const Handle* data, size_t, QUERY) {
  return what < 2 ? ANSWER.pointer(data[what]) : ERR_NOT_IMPLEMENTED;
}
Error EventFlush(Handle) {
  Lock lock(camera.mutex);
  camera.filled.clear();
  return SUCCESS;
}
Error EventKill(Handle) { return SUCCESS; }

// The data stream

Error DSGetParentDev(Handle, Handle* out) { return give(out, device_module); }
Error DSAnnounceBuffer(Handle, char* memory, size_t size, void* user_pointer, Buffer** out) {
  *out = new Buffer{memory, size, user_pointer};
  return SUCCESS;
}
Error DSRevokeBuffer(Handle, Buffer* frame, void** memory, void** user_pointer) {
  if (memory) *memory = frame->memory;
  if (user_pointer) *user_pointer = frame->user_pointer;
  delete frame;
  return SUCCESS;
}
Error DSQueueBuffer(Handle, Buffer* frame) {
  Lock lock(camera.mutex);
  camera.empty.push_back(frame);
  return SUCCESS;
}
Error DSFlushQueue(Handle, int32_t) {
  Lock lock(camera.mutex);
  camera.empty.clear();
  camera.filled.clear();
  return SUCCESS;
}
Error DSStartAcquisition(Handle, int32_t, uint64_t) {
  if (camera.streaming) return ERR_RESOURCE_IN_USE;
  take_time("restart_ms");
  camera.start_stream();
  return SUCCESS;
}
Error DSStopAcquisition(Handle, int32_t) {
  camera.stop_stream();
  return SUCCESS;
}
Error DSClose(Handle stream) { return DSStopAcquisition(stream, 0); }
Error DSGetInfo(Handle, QUERY) {
  switch (what) {
    case STREAM_INFO_ID: return ANSWER.text("stream");
    case STREAM_INFO_TLTYPE: return ANSWER.text("Custom");
    case STREAM_INFO_IS_GRABBING: return ANSWER.boolean(camera.streaming);
    case STREAM_INFO_DEFINES_PAYLOADSIZE: return ANSWER.boolean(false);
    case STREAM_INFO_BUF_ANNOUNCE_MIN:
    case STREAM_INFO_BUF_ALIGNMENT: return ANSWER.count(1);
    default: return ERR_NOT_IMPLEMENTED;
  }
}
Error DSGetBufferInfo(Handle, Buffer* frame, QUERY) {
  switch (what) {
    case BUFFER_INFO_BASE: return ANSWER.pointer(frame->memory);
    case BUFFER_INFO_SIZE: return ANSWER.count(frame->size);
    case BUFFER_INFO_USER_PTR: return ANSWER.pointer(frame->user_pointer);
    case BUFFER_INFO_TIMESTAMP: return present("no_stamps") ? ERR_NOT_IMPLEMENTED : ANSWER.uint64(frame->ticks);
    case BUFFER_INFO_IS_INCOMPLETE: return ANSWER.boolean(frame->filled < camera.payload_size());
    case BUFFER_INFO_TLTYPE: return ANSWER.text("Custom");
    case BUFFER_INFO_SIZE_FILLED: return ANSWER.count(frame->filled);
    case BUFFER_INFO_WIDTH: return ANSWER.count(camera.registers.width);
    case BUFFER_INFO_HEIGHT: return ANSWER.count(camera.registers.height);
    case BUFFER_INFO_XPADDING: return ANSWER.count(camera.padding);
    case BUFFER_INFO_FRAMEID: return ANSWER.uint64(frame->frame_id);
    case BUFFER_INFO_PAYLOADTYPE: return ANSWER.count(PAYLOAD_TYPE_IMAGE);
    case BUFFER_INFO_PIXELFORMAT: return ANSWER.uint64(camera.registers.pixel_format);
    default: return ERR_NOT_IMPLEMENTED;
  }
}

// A consumer looks for all of these when it loads a producer, though it need not call them.

#define NOT_IMPLEMENTED(function) \
  Error function() { return ERR_NOT_IMPLEMENTED; }

NOT_IMPLEMENTED(DSAllocAndAnnounceBuffer)
NOT_IMPLEMENTED(DSAnnounceCompositeBuffer)
NOT_IMPLEMENTED(DSGetBufferChunkData)
NOT_IMPLEMENTED(DSGetBufferID)
NOT_IMPLEMENTED(DSGetBufferPartInfo)
NOT_IMPLEMENTED(DSGetBufferSegmentInfo)
NOT_IMPLEMENTED(DSGetFlowInfo)
NOT_IMPLEMENTED(DSGetNumBufferParts)
NOT_IMPLEMENTED(DSGetNumBufferSegments)
NOT_IMPLEMENTED(DSGetNumFlows)
NOT_IMPLEMENTED(GCReadPortStacked)
NOT_IMPLEMENTED(GCWritePortStacked)

}  // extern "C"
