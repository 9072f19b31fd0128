package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/qdrant/go-client/qdrant"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/search"
)

const (
	denseVector, sparseVector = "meaning", "terms"
	// Payload fields.
	documentField, termsField, chunkField, headField = "document", "terms", "chunk", "head"

	headPoint   = 0 // It has no vectors, so no query finds it. Chunks are numbered from 1.
	upsertBatch = 128
	callTimeout = time.Minute
)

// Qdrant keeps each set in a collection of its own, and switches an alias to the latest.
type Qdrant struct{ client *qdrant.Client }

// head describes a collection.
type head struct {
	Collection         string
	Label              []byte
	Documents          []string
	Dimensions, Chunks int
	MeanLength         float64
}

// NewQdrant connects when it is first used. address is http(s)://HOST[:PORT], for the gRPC port.
func NewQdrant(address, key string) (*Qdrant, error) {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.User != nil {
		return nil, errors.New("QDRANT_URL must look like http://HOST:6334 or https://HOST:6334")
	}
	port, err := strconv.Atoi(cmp.Or(u.Port(), "6334"))
	if err != nil {
		return nil, fmt.Errorf("QDRANT_URL has a wrong port: %w", err)
	}
	client, err := qdrant.NewClient(&qdrant.Config{
		Host:                   strings.TrimSuffix(net.JoinHostPort(u.Hostname(), ""), ":"),
		Port:                   port,
		APIKey:                 key,
		UseTLS:                 u.Scheme == "https",
		SkipCompatibilityCheck: true,
		PoolSize:               1,
		GrpcOptions: []grpc.DialOption{
			grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(256 << 20)),
			grpc.WithChainUnaryInterceptor(bounded),
		},
	})
	return &Qdrant{client}, err
}

func bounded(
	ctx context.Context,
	method string,
	req, reply any,
	conn *grpc.ClientConn,
	invoke grpc.UnaryInvoker,
	options ...grpc.CallOption,
) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return invoke(ctx, method, req, reply, conn, options...)
}

// Close implements Store.
func (s *Qdrant) Close() error { return s.client.Close() }

func alias(id string) string { return "shipyard_" + id }

// Replace implements Store.
func (s *Qdrant) Replace(ctx context.Context, id string, set Set) error {
	index, err := search.Open(set.Files)
	if err != nil {
		return err
	}
	name := alias(id) + "_" + rand.Text()
	// A collection that stays behind takes room, but is never searched.
	drop := func(name string) { _ = s.client.DeleteCollection(context.WithoutCancel(ctx), name) }
	if err := s.create(ctx, name, index.Dimensions()); err != nil {
		return fmt.Errorf("creating a Qdrant collection: %w", err)
	}
	if err := s.fill(ctx, name, index, set.Label); err != nil {
		drop(name)
		return fmt.Errorf("writing to Qdrant: %w", err)
	}
	old, err := s.head(ctx, id)
	if err != nil && !errors.Is(err, ErrNotFound) && !errors.Is(err, search.ErrDamaged) {
		drop(name)
		return err
	}
	// After an error here the alias may point to either collection, so both stay.
	if err := s.client.CreateAlias(ctx, alias(id), name); err != nil {
		return fmt.Errorf("switching a Qdrant alias: %w", err)
	}
	if strings.HasPrefix(old.Collection, alias(id)+"_") {
		drop(old.Collection)
	}
	return nil
}

func (s *Qdrant) create(ctx context.Context, name string, dimensions int) error {
	dense := map[string]*qdrant.VectorParams{}
	if dimensions > 0 {
		dense[denseVector] = &qdrant.VectorParams{Size: uint64(dimensions), Distance: qdrant.Distance_Cosine}
	}
	return s.client.CreateCollection(ctx, &qdrant.CreateCollection{
		CollectionName: name, VectorsConfig: qdrant.NewVectorsConfigMap(dense),
		SparseVectorsConfig: qdrant.NewSparseVectorsConfig(map[string]*qdrant.SparseVectorParams{sparseVector: {}}),
	})
}

func completed(result *qdrant.UpdateResult, err error) error {
	if err == nil && result.GetStatus() != qdrant.UpdateStatus_Completed {
		return fmt.Errorf("a write ended as %s, not Completed", result.GetStatus())
	}
	return err
}

func (s *Qdrant) fill(ctx context.Context, name string, index *search.Index, label []byte) error {
	for _, field := range []string{documentField, termsField} {
		if err := completed(s.client.CreateFieldIndex(ctx, &qdrant.CreateFieldIndexCollection{
			CollectionName: name, FieldName: field, FieldType: qdrant.FieldType_FieldTypeKeyword.Enum(), Wait: new(true),
		})); err != nil {
			return err
		}
	}
	upsert := func(points []*qdrant.PointStruct) error {
		return completed(s.client.Upsert(ctx, &qdrant.UpsertPoints{CollectionName: name, Points: points, Wait: new(true)}))
	}
	h := head{
		Collection: name,
		Label:      label,
		Documents:  index.Documents(),
		Dimensions: index.Dimensions(),
		MeanLength: index.MeanLength(),
	}
	var batch []*qdrant.PointStruct
	stemmer := search.Stemmer{}
	for _, document := range h.Documents {
		chunks, err := index.Chunks(document)
		if err != nil {
			return err
		}
		vectors := index.Vectors(document)
		for i, chunk := range chunks {
			h.Chunks++
			point := chunkPoint(uint64(h.Chunks), chunk, stemmer, h.MeanLength)
			if vectors != nil {
				point.GetVectors().GetVectors().Vectors[denseVector] = qdrant.NewVectorDense(vectors[i])
			}
			if batch = append(batch, point); len(batch) == upsertBatch {
				if err := upsert(batch); err != nil {
					return err
				}
				batch = nil
			}
		}
	}
	return upsert(append(batch, &qdrant.PointStruct{
		Id: qdrant.NewIDNum(headPoint), Vectors: qdrant.NewVectorsMap(map[string]*qdrant.Vector{}),
		Payload: map[string]*qdrant.Value{headField: jsonValue(h)},
	}))
}

func chunkPoint(id uint64, chunk search.Chunk, stemmer search.Stemmer, meanLength float64) *qdrant.PointStruct {
	counts, length := stemmer.Count(chunk)
	terms, weights := &qdrant.ListValue{}, map[string]float64{}
	for term, count := range counts {
		terms.Values = append(terms.Values, qdrant.NewValueString(term))
		weights[term] = search.Saturation(count, length, meanLength)
	}
	vectors := map[string]*qdrant.Vector{}
	if len(weights) > 0 {
		vectors[sparseVector] = qdrant.NewVectorSparse(sparse(weights))
	}
	return &qdrant.PointStruct{Id: qdrant.NewIDNum(id), Vectors: qdrant.NewVectorsMap(vectors), Payload: map[string]*qdrant.Value{
		documentField: qdrant.NewValueString(chunk.Document), termsField: qdrant.NewValueList(terms),
		chunkField: jsonValue(chunk),
	}}
}

// sparse numbers terms by their hash. Two that collide share an index, which Qdrant wants only once.
func sparse(weights map[string]float64) (indices []uint32, values []float32) {
	merged := map[uint32]float64{}
	for term, weight := range weights {
		sum := sha256.Sum256([]byte(term))
		index := binary.LittleEndian.Uint32(sum[:])
		merged[index] += weight
		indices = append(indices, index)
	}
	slices.Sort(indices)
	indices = slices.Compact(indices)
	for _, index := range indices {
		values = append(values, float32(merged[index]))
	}
	return indices, values
}

func jsonValue(value any) *qdrant.Value {
	text, _ := json.Marshal(value) // Heads and chunks always encode.
	return qdrant.NewValueString(string(text))
}

func (s *Qdrant) head(ctx context.Context, id string) (h head, err error) {
	points, err := s.client.Get(ctx, &qdrant.GetPoints{
		CollectionName: alias(id), Ids: []*qdrant.PointId{qdrant.NewIDNum(headPoint)},
		WithPayload: qdrant.NewWithPayload(true),
	})
	switch {
	case status.Code(err) == codes.NotFound:
		return h, ErrNotFound
	case err != nil:
		return h, fmt.Errorf("reading from Qdrant (QDRANT_URL needs the gRPC port, usually 6334): %w", err)
	case len(points) != 1 || json.Unmarshal([]byte(points[0].GetPayload()[headField].GetStringValue()), &h) != nil:
		return head{}, search.ErrDamaged
	}
	return h, nil
}

// Open implements Store.
func (s *Qdrant) Open(ctx context.Context, id string) (Snapshot, error) {
	h, err := s.head(ctx, id)
	if err != nil {
		return Snapshot{}, err
	}
	return Snapshot{h.Label, search.SearcherFunc(func(q search.Query) ([]search.Hit, error) {
		hits, err := s.search(ctx, h, q)
		if status.Code(err) == codes.NotFound {
			return nil, ErrReplaced
		}
		return hits, err
	})}, nil
}
