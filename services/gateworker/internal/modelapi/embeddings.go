package modelapi

import (
	"cmp"
	"encoding/binary"
	"hash/crc32"
	"math"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
)

const (
	shortVector, longVector = 1536, 3072
	longestVector           = 16384
)

// embed adds the texts as the user's messages, so that a recording can tell requests apart.
func (r *Request) embed(texts []string, dimensions int64, otherwise int) {
	for _, text := range texts {
		r.say(user, text)
	}
	r.refuseIf(dimensions < 0 || dimensions > longestVector || len(texts) == 0, "embeddings of no text, or of such dimensions")
	r.dimensions, r.Original.MaxTokens, r.Original.Stream = cmp.Or(int(dimensions), otherwise), 1, false
	r.lose("embeddings")
}

func readEmbeddings(r *Request, body gjson.Result) {
	inputs := body.Get("input").Array()
	if body.Get("input.0").Type == gjson.Number { // It is one text, as tokens.
		inputs = []gjson.Result{body.Get("input")}
	}
	var texts []string
	for _, input := range inputs {
		texts = append(texts, input.String())
	}
	r.demand(body, "dimensions", "encoding_format")
	if strings.HasSuffix(r.Model, "-large") {
		r.embed(texts, body.Get("dimensions").Int(), longVector)
	} else {
		r.embed(texts, body.Get("dimensions").Int(), shortVector)
	}
}

func readGeminiEmbeddings(r *Request, body gjson.Result) {
	requests := append(body.Get("requests").Array(), body)
	var texts []string
	for _, request := range requests[:max(1, len(requests)-1)] {
		texts = append(texts, r.text(request.Get("content.parts")))
	}
	r.demand(requests[0], "outputDimensionality", "taskType")
	r.embed(texts, field(requests[0], "outputDimensionality", "output_dimensionality").Int(), longVector)
}

// vectors stand in for a model's while a dummy plays. Texts that share words are near each other.
func (r *Request) vectors() (vectors [][]float32) {
	for _, message := range r.Messages {
		vector, squares := make([]float32, r.dimensions), 0.0
		for _, word := range append(strings.Fields(strings.ToLower(message.GetText())), "") {
			vector[int(crc32.ChecksumIEEE([]byte(word))>>1)%len(vector)]++
		}
		for _, value := range vector {
			squares += float64(value * value)
		}
		for i := range vector {
			vector[i] /= float32(math.Sqrt(squares))
		}
		vectors = append(vectors, vector)
	}
	return vectors
}

func writeEmbeddings(r *Request, _ *modelv1.Message, _ *modelv1.Usage) (any, []object) {
	var data []object
	for i, vector := range r.vectors() {
		item := object{"object": "embedding", "index": i, "embedding": vector}
		if gjson.GetBytes(r.Original.GetBody(), "encoding_format").Str == "base64" {
			item["embedding"], _ = binary.Append(nil, binary.LittleEndian, vector) // Floats always encode.
		}
		data = append(data, item)
	}
	return object{"object": "list", "model": r.name(), "data": data, "usage": object{"prompt_tokens": 0, "total_tokens": 0}}, nil
}

func writeGeminiEmbeddings(r *Request, _ *modelv1.Message, _ *modelv1.Usage) (any, []object) {
	var embeddings []object
	for _, vector := range r.vectors() {
		embeddings = append(embeddings, object{"values": vector})
	}
	if strings.HasSuffix(r.Original.GetPath(), ":embedContent") {
		return object{"embedding": embeddings[0]}, nil
	}
	return object{"embeddings": embeddings}, nil
}
