// The few GenTL 1.5 types and numbers that the test producer needs, under their names in the standard.
#pragma once

#include <cstdint>
#include <cstring>
#include <string>

using Handle = void*;

enum Error : int32_t {
  SUCCESS = 0,
  ERR_GENERIC = -1001,
  ERR_NOT_IMPLEMENTED = -1003,
  ERR_RESOURCE_IN_USE = -1004,
  ERR_ACCESS_DENIED = -1005,
  ERR_IO = -1010,
  ERR_TIMEOUT = -1011,
  ERR_NOT_AVAILABLE = -1014,
  ERR_INVALID_ADDRESS = -1015,
  ERR_BUFFER_TOO_SMALL = -1016,
};

enum { TL_INFO_TLTYPE = 4, TL_INFO_CHAR_ENCODING = 8, TL_INFO_VER_MAJOR = 9, TL_INFO_VER_MINOR = 10 };
enum { INTERFACE_INFO_TLTYPE = 2 };
enum {
  DEVICE_INFO_VENDOR = 1,
  DEVICE_INFO_MODEL = 2,
  DEVICE_INFO_TLTYPE = 3,
  DEVICE_INFO_ACCESS_STATUS = 5,
  DEVICE_INFO_SERIAL_NUMBER = 7,
  DEVICE_INFO_TIMESTAMP_FREQUENCY = 9,
};
enum { DEVICE_ACCESS_STATUS_READWRITE = 1 };
enum {
  PORT_INFO_TLTYPE = 3,
  PORT_INFO_LITTLE_ENDIAN = 5,
  PORT_INFO_BIG_ENDIAN = 6,
  PORT_INFO_ACCESS_READ = 7,
  PORT_INFO_ACCESS_WRITE = 8,
  PORT_INFO_ACCESS_NA = 9,
  PORT_INFO_ACCESS_NI = 10,
  PORT_INFO_PORTNAME = 12,
};
enum { URL_INFO_URL = 0, URL_INFO_FILE_VER_SUBMINOR = 5 };
enum { EVENT_NEW_BUFFER = 1 };
enum { EVENT_EVENT_TYPE = 0, EVENT_SIZE_MAX = 3, EVENT_INFO_DATA_SIZE_MAX = 4 };
enum {
  STREAM_INFO_ID = 0,
  STREAM_INFO_IS_GRABBING = 8,
  STREAM_INFO_DEFINES_PAYLOADSIZE = 9,
  STREAM_INFO_TLTYPE = 10,
  STREAM_INFO_BUF_ANNOUNCE_MIN = 12,
  STREAM_INFO_BUF_ALIGNMENT = 13,
};
enum {
  BUFFER_INFO_BASE = 0,
  BUFFER_INFO_SIZE = 1,
  BUFFER_INFO_USER_PTR = 2,
  BUFFER_INFO_TIMESTAMP = 3,
  BUFFER_INFO_IS_INCOMPLETE = 7,
  BUFFER_INFO_TLTYPE = 8,
  BUFFER_INFO_SIZE_FILLED = 9,
  BUFFER_INFO_WIDTH = 10,
  BUFFER_INFO_HEIGHT = 11,
  BUFFER_INFO_XPADDING = 14,
  BUFFER_INFO_FRAMEID = 16,
  BUFFER_INFO_PAYLOADTYPE = 19,
  BUFFER_INFO_PIXELFORMAT = 20,
};
enum { PAYLOAD_TYPE_IMAGE = 1 };

// Every GenTL query ends in the same three arguments. A null buffer asks for the size alone.
struct Answer {
  int32_t* type;
  void* buffer;
  size_t* size;

  Error bytes(int32_t datatype, const void* data, size_t length) const {
    if (type) *type = datatype;
    if (buffer && *size < length) return ERR_BUFFER_TOO_SMALL;
    if (buffer) std::memcpy(buffer, data, length);
    *size = length;
    return SUCCESS;
  }
  Error text(const std::string& value) const { return bytes(1, value.c_str(), value.size() + 1); }
  Error int32(int32_t value) const { return bytes(5, &value, sizeof value); }
  Error uint32(uint32_t value) const { return bytes(6, &value, sizeof value); }
  Error uint64(uint64_t value) const { return bytes(8, &value, sizeof value); }
  Error pointer(void* value) const { return bytes(10, &value, sizeof value); }
  Error boolean(bool value) const { return bytes(11, &value, sizeof value); }
  Error count(size_t value) const { return bytes(12, &value, sizeof value); }
};
