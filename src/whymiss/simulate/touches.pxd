from whymiss.simulate.numa cimport Memory
from whymiss.simulate.space cimport AddressSpace
from whymiss.simulate.traffic cimport Traffic
