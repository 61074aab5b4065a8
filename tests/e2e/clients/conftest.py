"""Triton's and KServe's clients define protobuf messages of the same names, so one process cannot
import both. Triton's are loaded here first, into a pool of their own."""

import importlib
from unittest import mock

from google.protobuf import descriptor_pool

with mock.patch.object(descriptor_pool, "Default", return_value=descriptor_pool.DescriptorPool()):
    importlib.import_module("tritonclient.grpc")
