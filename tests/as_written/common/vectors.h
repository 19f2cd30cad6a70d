#pragma once

#define AS_FLOAT4(value) (reinterpret_cast<float4*>(&(value))[0])
