package knowledge_test

import (
	"cmp"
	"context"
	"net"
	"slices"
	"sync"
	"testing"

	"github.com/qdrant/go-client/qdrant"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/search"
)

const standInKey = "stand-in-key"

// standIn plays Qdrant in strict mode. It refuses what it does not model, and has Qdrant's awkward
// defaults: writes that are not waited for stay unseen, and queries give ten points without payload.
type standIn struct {
	mu          sync.Mutex
	collections map[string]*collection
	aliases     map[string]string
	slowWrites  bool
}

type collection struct {
	*qdrant.CreateCollection
	indexed []string
	points  map[uint64]*qdrant.PointStruct
}

type standInCollections struct {
	qdrant.UnimplementedCollectionsServer
	*standIn
}

type standInPoints struct {
	qdrant.UnimplementedPointsServer
	*standIn
}

func startStandIn(t *testing.T) (*standIn, string) {
	s := &standIn{collections: map[string]*collection{}, aliases: map[string]string{}}
	server := grpc.NewServer(
		grpc.UnaryInterceptor(func(ctx context.Context, req any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
			if !slices.Contains(metadata.ValueFromIncomingContext(ctx, "api-key"), standInKey) {
				return nil, status.Error(codes.Unauthenticated, "Invalid api-key")
			}
			s.mu.Lock()
			defer s.mu.Unlock()
			_, creates := req.(*qdrant.CreateCollection)
			if named, ok := req.(interface{ GetCollectionName() string }); ok && !creates &&
				s.of(named.GetCollectionName()) == nil {
				return nil, status.Error(codes.NotFound, "Not found: Collection doesn't exist!")
			}
			return handle(ctx, req)
		}),
	)
	qdrant.RegisterCollectionsServer(server, standInCollections{standIn: s})
	qdrant.RegisterPointsServer(server, standInPoints{standIn: s})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return s, "http://" + listener.Addr().String()
}

func (s *standIn) of(name string) *collection { return s.collections[cmp.Or(s.aliases[name], name)] }

func refuse(why string) error { return status.Error(codes.InvalidArgument, why) }

func (s standInCollections) Create(
	_ context.Context,
	req *qdrant.CreateCollection,
) (*qdrant.CollectionOperationResponse, error) {
	if s.of(req.CollectionName) != nil {
		return nil, status.Error(codes.AlreadyExists, "the collection exists")
	}
	for name, params := range req.GetVectorsConfig().GetParamsMap().GetMap() {
		if params.Size == 0 || params.Distance != qdrant.Distance_Cosine ||
			req.GetSparseVectorsConfig().GetMap()[name] != nil {
			return nil, refuse("wrong dense vector")
		}
	}
	s.collections[req.CollectionName] = &collection{CreateCollection: req, points: map[uint64]*qdrant.PointStruct{}}
	return &qdrant.CollectionOperationResponse{Result: true}, nil
}

func (s standInCollections) Delete(
	_ context.Context,
	req *qdrant.DeleteCollection,
) (*qdrant.CollectionOperationResponse, error) {
	delete(s.collections, req.CollectionName)
	return &qdrant.CollectionOperationResponse{Result: true}, nil
}

func (s standInCollections) UpdateAliases(
	_ context.Context,
	req *qdrant.ChangeAliases,
) (*qdrant.CollectionOperationResponse, error) {
	for _, action := range req.Actions {
		create := action.GetCreateAlias()
		if create == nil || s.collections[create.CollectionName] == nil || s.collections[create.AliasName] != nil {
			return nil, refuse("an alias is switched by one create, and has a name of its own")
		}
		s.aliases[create.AliasName] = create.CollectionName
	}
	return &qdrant.CollectionOperationResponse{Result: true}, nil
}

func (s *standIn) write(wait bool, apply func()) (*qdrant.PointsOperationResponse, error) {
	result := &qdrant.UpdateResult{Status: qdrant.UpdateStatus_Acknowledged}
	if wait && s.slowWrites {
		result.Status = qdrant.UpdateStatus_WaitTimeout
	} else if wait {
		result.Status = qdrant.UpdateStatus_Completed
		apply()
	}
	return &qdrant.PointsOperationResponse{Result: result}, nil
}

func (s standInPoints) CreateFieldIndex(
	_ context.Context,
	req *qdrant.CreateFieldIndexCollection,
) (*qdrant.PointsOperationResponse, error) {
	c := s.of(req.CollectionName)
	if len(c.points) > 0 {
		return nil, refuse("indexes come before points")
	}
	return s.write(req.GetWait(), func() { c.indexed = append(c.indexed, req.FieldName) })
}

func (c *collection) fits(name string, dense *qdrant.DenseVector, sparse *qdrant.SparseVector) bool {
	if dense != nil {
		return len(dense.Data) > 0 && uint64(len(dense.Data)) == c.GetVectorsConfig().GetParamsMap().GetMap()[name].GetSize()
	}
	params := c.GetSparseVectorsConfig().GetMap()[name]
	return sparse != nil && params != nil && params.GetModifier() == qdrant.Modifier_None &&
		len(slices.Compact(slices.Sorted(slices.Values(sparse.Indices)))) == len(sparse.Values) &&
		len(sparse.Indices) == len(sparse.Values)
}

func (s standInPoints) Upsert(_ context.Context, req *qdrant.UpsertPoints) (*qdrant.PointsOperationResponse, error) {
	c := s.of(req.CollectionName)
	for _, point := range req.Points {
		if _, numbered := point.GetId().GetPointIdOptions().(*qdrant.PointId_Num); !numbered || point.Vectors == nil {
			return nil, refuse("a point needs a number and a vectors field")
		}
		for name, vector := range point.Vectors.GetVectors().GetVectors() {
			if !c.fits(name, vector.GetDense(), vector.GetSparse()) {
				return nil, refuse("wrong vector " + name)
			}
			if dense := vector.GetDense(); dense != nil {
				dense.Data, _ = search.Unit(dense.Data)
			}
		}
	}
	return s.write(req.GetWait(), func() {
		for _, point := range req.Points {
			c.points[point.Id.GetNum()] = point
		}
	})
}

func payload(point *qdrant.PointStruct, selector *qdrant.WithPayloadSelector) map[string]*qdrant.Value {
	shown := map[string]*qdrant.Value{}
	for field, value := range point.Payload {
		if selector.GetEnable() || slices.Contains(selector.GetInclude().GetFields(), field) {
			shown[field] = value
		}
	}
	return shown
}

func (s standInPoints) Get(_ context.Context, req *qdrant.GetPoints) (*qdrant.GetResponse, error) {
	response := &qdrant.GetResponse{}
	for _, id := range req.Ids {
		if point := s.of(req.CollectionName).points[id.GetNum()]; point != nil {
			response.Result = append(response.Result, &qdrant.RetrievedPoint{Id: id, Payload: payload(point, req.WithPayload)})
		}
	}
	return response, nil
}

func (c *collection) matching(filter *qdrant.Filter) (points []*qdrant.PointStruct, err error) {
	if len(filter.GetShould())+len(filter.GetMustNot()) > 0 {
		return nil, refuse("only must is modelled")
	}
	for _, point := range c.points {
		points = append(points, point)
	}
	for _, condition := range filter.GetMust() {
		field := condition.GetField()
		if !slices.Contains(c.indexed, field.GetKey()) {
			return nil, refuse("Index required but not found")
		}
		points = slices.DeleteFunc(points, func(point *qdrant.PointStruct) bool {
			value := point.Payload[field.Key]
			return !slices.ContainsFunc(append([]*qdrant.Value{value}, value.GetListValue().GetValues()...), func(v *qdrant.Value) bool {
				text := v.GetStringValue()
				return text != "" && (text == field.Match.GetKeyword() || slices.Contains(field.Match.GetKeywords().GetStrings(), text))
			})
		})
	}
	return points, nil
}

func (s standInPoints) Count(_ context.Context, req *qdrant.CountPoints) (*qdrant.CountResponse, error) {
	points, err := s.of(req.CollectionName).matching(req.Filter)
	return &qdrant.CountResponse{Result: &qdrant.CountResult{Count: uint64(len(points))}}, err
}

func (s standInPoints) Query(_ context.Context, req *qdrant.QueryPoints) (*qdrant.QueryResponse, error) {
	c, dense, sparse := s.of(req.CollectionName), req.Query.GetNearest().GetDense(), req.Query.GetNearest().GetSparse()
	if !c.fits(req.GetUsing(), dense, sparse) || len(req.Prefetch) > 0 {
		return nil, refuse("wrong query")
	}
	points, err := c.matching(req.Filter)
	var found []*qdrant.ScoredPoint
	for _, point := range points {
		vectors := point.Vectors.GetVectors().GetVectors()
		own := vectors[req.GetUsing()]
		hit := &qdrant.ScoredPoint{Id: point.Id, Payload: payload(point, req.WithPayload)}
		for i, x := range own.GetDense().GetData() {
			hit.Score += x * dense.Data[i]
		}
		for i, index := range own.GetSparse().GetIndices() {
			if j := slices.Index(sparse.Indices, index); j >= 0 {
				hit.Score += own.GetSparse().Values[i] * sparse.Values[j]
			}
		}
		shown := map[string]*qdrant.VectorOutput{}
		for _, name := range req.WithVectors.GetInclude().GetNames() {
			shown[name] = &qdrant.VectorOutput{Vector: &qdrant.VectorOutput_Dense{Dense: vectors[name].GetDense()}}
		}
		hit.Vectors = &qdrant.VectorsOutput{
			VectorsOptions: &qdrant.VectorsOutput_Vectors{Vectors: &qdrant.NamedVectorsOutput{Vectors: shown}},
		}
		if own.GetDense() != nil || hit.Score != 0 {
			found = append(found, hit)
		}
	}
	slices.SortFunc(found, func(a, b *qdrant.ScoredPoint) int { return cmp.Compare(b.Score, a.Score) })
	return &qdrant.QueryResponse{Result: found[:min(len(found), int(cmp.Or(req.GetLimit(), 10)))]}, err
}
