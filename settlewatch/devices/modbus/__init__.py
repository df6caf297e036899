"""The Modbus protocol, and the serial ports and sockets that carry it."""
