// Profiler zones and prints, which Metalium's headers have defined as nothing.
#pragma once

#define TILESIM_ZONE_(line) tilesim_zone_##line
#define TILESIM_ZONE(line) TILESIM_ZONE_(line)
#undef DeviceZoneScopedN
#define DeviceZoneScopedN(name) tilesim::Zone TILESIM_ZONE(__LINE__)(name)
#undef DEVICE_PRINT
#define DEVICE_PRINT(...) tilesim::print(__VA_ARGS__)
