package rows

// MariaDB's older formats for times with a fraction count ticks of the column's
// last digit, big-endian. The table map gives them the types of MySQL 5.5 and no
// scale, so only the definition tells their size.

func microsPerTick(scale int) uint64 { return [...]uint64{1e6, 1e5, 1e4, 1e3, 100, 10, 1}[scale] }

func tickedEncoding(wire wireType, scale int) encoding {
	e := encoding{wire: wire, scale: scale, size: 4 + (scale+1)/2}
	switch wire {
	case wireOldDateTime:
		e.size = [...]int{5, 6, 6, 7, 7, 7, 8}[scale]
	case wireOldTime:
		e.size = [...]int{3, 4, 4, 5, 5, 5, 6}[scale]
	}
	return e
}

func tickedMoment(ticks uint64, scale int) (m moment) {
	rest := ticks * microsPerTick(scale)
	next := func(radix uint64) uint32 {
		digit := rest % radix
		rest /= radix
		return uint32(digit)
	}
	m.micros, m.second, m.minute, m.hour = next(microsPerSecond), next(60), next(60), next(24)
	m.day, m.month = next(32), next(13)
	m.year = uint32(rest)
	return m
}

func (v *vector) putTickedTime(ticks uint64, scale int) bool {
	const zeroMicros = 839 * 3600 * microsPerSecond
	micros := int64(ticks*microsPerTick(scale)) - zeroMicros
	size := uint64(max(micros, -micros))
	seconds := size / microsPerSecond
	return v.putDuration(micros < 0, seconds/3600, seconds/60%60, seconds%60, size%microsPerSecond)
}
