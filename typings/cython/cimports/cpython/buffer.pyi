class Py_buffer:
    buf: object
    len: int

PyBUF_SIMPLE: int

def PyObject_GetBuffer(exporter: object, view: Py_buffer, flags: int) -> int: ...
def PyBuffer_Release(view: Py_buffer) -> None: ...
