package search

import (
	"encoding/binary"
	"errors"
	"math"
)

// Each vector is kept twice: whole, and as a code of 7 bits a dimension. A code gives an upper
// bound on the cosine, so search reads a whole vector only when it could be among the best,
// and its result is still exact.
//
// A code is its scale, its distance from the vector and the sum of its bytes, then the bytes.
const (
	codeHeader = 12
	codeBlock  = 32
	codeZero   = 64
	codeSteps  = 63
)

var le = binary.LittleEndian

func codeSize(dimensions int) int {
	return codeHeader + (dimensions+codeBlock-1)/codeBlock*codeBlock
}

// Unit scales a vector to length 1.
func Unit(vector []float32) ([]float32, error) {
	var squares float64
	for _, x := range vector {
		squares += float64(x) * float64(x)
	}
	if squares == 0 || math.IsNaN(squares) || math.IsInf(squares, 0) {
		return nil, errors.New("a vector is all zeros or holds a value that is not a number")
	}
	length, unit := math.Sqrt(squares), make([]float32, len(vector))
	for i, x := range vector {
		unit[i] = float32(float64(x) / length)
	}
	return unit, nil
}

func appendCode(out []byte, unit []float32) []byte {
	var largest float32
	for _, x := range unit {
		largest = max(largest, x, -x)
	}
	scale := largest / codeSteps
	out = append(out, make([]byte, codeSize(len(unit)))...)
	code := out[len(out)-codeSize(len(unit)):]
	var squares float64
	var sum uint32
	for i := range code[codeHeader:] {
		var step float64
		if i < len(unit) {
			step = math.Round(float64(unit[i] / scale))
			miss := float64(unit[i]) - step*float64(scale)
			squares += float64(miss * miss) // The conversion forbids a fused multiply-add, which only some machines have.
		}
		code[codeHeader+i] = byte(step + codeZero)
		sum += uint32(step + codeZero)
	}
	le.PutUint32(code, math.Float32bits(scale))
	le.PutUint32(code[4:], math.Float32bits(float32(math.Sqrt(squares))))
	le.PutUint32(code[8:], sum)
	return out
}

func floatAt(data []byte, offset int) float64 {
	return float64(math.Float32frombits(le.Uint32(data[offset:])))
}

// probe is a query's vector, ready to meet codes.
type probe struct {
	unit        []float32
	lanes       [][codeBlock / 4]uint64
	scale, miss float64
	offset      int64
}

func newProbe(unit []float32) *probe {
	code := appendCode(nil, unit)
	steps := code[codeHeader:]
	p := &probe{
		unit: unit, lanes: make([][codeBlock / 4]uint64, len(steps)/codeBlock),
		scale: floatAt(code, 0), miss: floatAt(code, 4),
		offset: codeZero*codeZero*int64(len(steps)) - codeZero*int64(le.Uint32(code[8:])),
	}
	for i, step := range steps {
		p.lanes[i/codeBlock][i%codeBlock/8*2+i%2] |= uint64(step) << (48 - i%8/2*16)
	}
	return p
}

// eight multiplies eight pairs of steps in two multiplications. With four steps in 16-bit lanes
// on one side and four in reverse order on the other, the product's top lane is their dot product.
// 4 × 127 × 127 fits a lane, so nothing carries.
func eight(steps, even, odd uint64) uint64 {
	const lanes = 0x00ff00ff00ff00ff
	return (steps&lanes)*even>>48 + (steps>>8&lanes)*odd>>48
}

// ceiling is a value that the cosine with the coded vector cannot exceed.
func (p *probe) ceiling(code []byte) float64 {
	var sum uint64
	steps := code[codeHeader:]
	for i := range p.lanes {
		q, s := &p.lanes[i], (*[codeBlock]byte)(steps[i*codeBlock:])
		sum += eight(le.Uint64(s[0:]), q[0], q[1])
		sum += eight(le.Uint64(s[8:]), q[2], q[3])
		sum += eight(le.Uint64(s[16:]), q[4], q[5])
		sum += eight(le.Uint64(s[24:]), q[6], q[7])
	}
	dot := int64(sum) - codeZero*int64(le.Uint32(code[8:])) + p.offset
	miss := floatAt(code, 4)
	const rounding = 1e-5
	return float64(dot)*p.scale*floatAt(code, 0) + miss + p.miss*(1+miss) + rounding
}

func (p *probe) cosine(vector []byte) float64 {
	var dot float64
	for i, x := range p.unit {
		dot += float64(x) * floatAt(vector, 4*i)
	}
	return dot
}
