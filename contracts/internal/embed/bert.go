package embed

import "math"

// affine is the weights and the bias of a dense layer, an output a row, or of a normalization.
type affine struct{ weight, bias []float32 }

type layer struct {
	query, key, value, attended, attendedNorm affine
	inner, output, outputNorm                 affine
}

// states holds one vector for each token.
type states [][]float32

// Embed returns a vector of length 1, so that the dot product of two is their similarity.
func (m *Model) Embed(text string) []float32 {
	width, epsilon := m.config.Width, m.config.Epsilon
	ids := m.vocabulary.tokenize(text)
	x := newStates(len(ids), width)
	for t, id := range ids {
		for i := range width {
			x[t][i] = m.words[id*width+i] + m.positions[t*width+i] + m.segments[i]
		}
	}
	x.normalize(m.norm, epsilon)
	for _, l := range m.layers {
		attention := attend(x.times(l.query), x.times(l.key), x.times(l.value), m.config.Heads)
		x.add(attention.times(l.attended)).normalize(l.attendedNorm, epsilon)
		x.add(x.times(l.inner).gelu().times(l.output)).normalize(l.outputNorm, epsilon)
	}
	sum := make([]float32, width)
	for _, token := range x {
		addScaled(sum, token, 1)
	}
	unit := make([]float32, width)
	addScaled(unit, sum, 1/float32(max(math.Sqrt(float64(dot(sum, sum))), 1e-12)))
	return unit
}

func newStates(tokens, width int) states {
	x := make(states, tokens)
	for t := range x {
		x[t] = make([]float32, width)
	}
	return x
}

// times goes through the weights once, since they are far larger than the states.
func (x states) times(dense affine) states {
	inputs := len(x[0])
	y := newStates(len(x), len(dense.bias))
	for o, bias := range dense.bias {
		row := dense.weight[o*inputs:][:inputs]
		for t, token := range x {
			y[t][o] = dot(token, row) + bias
		}
	}
	return y
}

func (x states) add(y states) states {
	for t := range x {
		addScaled(x[t], y[t], 1)
	}
	return x
}

func (x states) gelu() states {
	for _, token := range x {
		for i, v := range token {
			token[i] = v * float32(1+math.Erf(float64(v)/math.Sqrt2)) / 2
		}
	}
	return x
}

func (x states) normalize(by affine, epsilon float64) {
	for _, token := range x {
		var mean, variance float64
		for _, v := range token {
			mean += float64(v) / float64(len(token))
		}
		for _, v := range token {
			variance += (float64(v) - mean) * (float64(v) - mean) / float64(len(token))
		}
		scale := 1 / math.Sqrt(variance+epsilon)
		for i, v := range token {
			token[i] = float32((float64(v)-mean)*scale)*by.weight[i] + by.bias[i]
		}
	}
}

func attend(query, key, value states, heads int) states {
	size := len(query[0]) / heads
	y := newStates(len(query), len(query[0]))
	weights := make([]float64, len(key))
	for head := range heads {
		from, to := head*size, (head+1)*size
		for t := range query {
			highest, total := math.Inf(-1), 0.0
			for k := range key {
				weights[k] = float64(dot(query[t][from:to], key[k][from:to])) / math.Sqrt(float64(size))
				highest = max(highest, weights[k])
			}
			for k := range weights {
				weights[k] = math.Exp(weights[k] - highest)
				total += weights[k]
			}
			for k, weight := range weights {
				addScaled(y[t][from:to], value[k][from:to], float32(weight/total))
			}
		}
	}
	return y
}

// dot keeps four sums, so that no addition waits for the one before.
func dot(a, b []float32) float32 {
	var s0, s1, s2, s3 float32
	for len(a) >= 4 && len(b) >= 4 {
		s0, s1, s2, s3 = s0+a[0]*b[0], s1+a[1]*b[1], s2+a[2]*b[2], s3+a[3]*b[3]
		a, b = a[4:], b[4:]
	}
	for i, v := range a {
		s0 += v * b[i]
	}
	return s0 + s1 + s2 + s3
}

func addScaled(to, from []float32, scale float32) {
	for i, v := range from {
		to[i] += v * scale
	}
}
