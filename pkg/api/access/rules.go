package access

import (
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/reflection/grpc_reflection_v1alpha"

	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
)

// The rules that are not a role.
const (
	Anyone   = "anyone"
	AnyToken = "any token"
)

// Rules has the role that each public method needs. The method itself applies the token's scope.
var Rules = map[string]string{
	grpc_health_v1.Health_Check_FullMethodName: Anyone,
	grpc_health_v1.Health_List_FullMethodName:  Anyone,
	grpc_health_v1.Health_Watch_FullMethodName: Anyone,

	grpc_reflection_v1.ServerReflection_ServerReflectionInfo_FullMethodName:      AnyToken,
	grpc_reflection_v1alpha.ServerReflection_ServerReflectionInfo_FullMethodName: AnyToken,

	registryv1.RegistryService_MissingBlobs_FullMethodName: Deployer,
	registryv1.RegistryService_UploadBlob_FullMethodName:   Deployer,
	registryv1.RegistryService_PushProject_FullMethodName:  Deployer,
	registryv1.RegistryService_ListProjects_FullMethodName: Viewer,
	registryv1.RegistryService_GetLibrary_FullMethodName:   Viewer,
	registryv1.RegistryService_PutAgent_FullMethodName:     Deployer,
	registryv1.RegistryService_PullAgents_FullMethodName:   Deployer,
	registryv1.RegistryService_Validate_FullMethodName:     Deployer,
	registryv1.RegistryService_StartGate_FullMethodName:    Deployer,
	registryv1.RegistryService_WatchGate_FullMethodName:    Viewer,
	registryv1.RegistryService_CancelGate_FullMethodName:   Deployer,
	registryv1.RegistryService_GetBundle_FullMethodName:    Deployer,

	registryv1.VersionService_Deploy_FullMethodName:       Deployer,
	registryv1.VersionService_Promote_FullMethodName:      Deployer,
	registryv1.VersionService_Rollback_FullMethodName:     Deployer,
	registryv1.VersionService_ListAgents_FullMethodName:   Viewer,
	registryv1.VersionService_ListVersions_FullMethodName: Viewer,
	registryv1.VersionService_GetVersion_FullMethodName:   Viewer,
	registryv1.VersionService_DiffVersions_FullMethodName: Viewer,
	registryv1.VersionService_ListSamples_FullMethodName:  Viewer,
	registryv1.VersionService_ResetSandbox_FullMethodName: Deployer,

	registryv1.VersionService_ListFailures_FullMethodName:     Viewer,
	registryv1.VersionService_SetFailuresAside_FullMethodName: Admin,

	registryv1.ShipService_PutServer_FullMethodName:    Deployer,
	registryv1.ShipService_DraftTool_FullMethodName:    Deployer,
	registryv1.ShipService_TestTool_FullMethodName:     Deployer,
	registryv1.ShipService_PublishTool_FullMethodName:  Deployer,
	registryv1.ShipService_BuildImage_FullMethodName:   Deployer,
	registryv1.ShipService_RunServer_FullMethodName:    Admin,
	registryv1.ShipService_ListServers_FullMethodName:  Viewer,
	registryv1.ShipService_GetLogs_FullMethodName:      Deployer,
	registryv1.ShipService_StopServer_FullMethodName:   Admin,
	registryv1.ShipService_StartServer_FullMethodName:  Admin,
	registryv1.ShipService_DeleteServer_FullMethodName: Admin,
	registryv1.ShipService_ListTargets_FullMethodName:  Viewer,

	registryv1.DocumentService_ListDocuments_FullMethodName:      Viewer,
	registryv1.DocumentService_AddDocuments_FullMethodName:       Deployer,
	registryv1.DocumentService_RemoveDocument_FullMethodName:     Deployer,
	registryv1.DocumentService_IndexDocuments_FullMethodName:     Deployer,
	registryv1.DocumentService_SearchDocuments_FullMethodName:    Viewer,
	registryv1.DocumentService_SuggestSearchTools_FullMethodName: Viewer,

	registryv1.DraftService_GenerateScenarios_FullMethodName: Deployer,
	registryv1.DraftService_DraftFromRun_FullMethodName:      Deployer,

	registryv1.WorkbenchService_GetAgentFile_FullMethodName:      Viewer,
	registryv1.WorkbenchService_PutAgentFile_FullMethodName:      Deployer,
	registryv1.WorkbenchService_DiscardAgentEdits_FullMethodName: Deployer,
	registryv1.WorkbenchService_CheckAgent_FullMethodName:        Deployer,
	registryv1.WorkbenchService_GetAgentCheck_FullMethodName:     Viewer,
	registryv1.WorkbenchService_Explore_FullMethodName:           Deployer,
	registryv1.WorkbenchService_TryTool_FullMethodName:           Deployer,

	registryv1.InsightService_GetActivity_FullMethodName:       Viewer,
	registryv1.InsightService_ListGates_FullMethodName:         Viewer,
	registryv1.InsightService_GetBoard_FullMethodName:          Viewer,
	registryv1.InsightService_GetScenarioResult_FullMethodName: Viewer,

	registryv1.SessionService_CreateSignInCode_FullMethodName: Viewer,
	registryv1.SessionService_OpenSession_FullMethodName:      Viewer,
	registryv1.SessionService_CloseSession_FullMethodName:     AnyToken,
	registryv1.SessionService_BeginSignIn_FullMethodName:      Anyone,
	registryv1.SessionService_FinishSignIn_FullMethodName:     Anyone,

	runnerv1.ChatService_Chat_FullMethodName:      Caller,
	runnerv1.ToolService_ListTools_FullMethodName: Caller,
	runnerv1.ToolService_CallTool_FullMethodName:  Caller,

	registryv1.RunService_OpenExternalRun_FullMethodName: Caller,

	registryv1.RunService_ListRuns_FullMethodName:       Viewer,
	registryv1.RunService_GetRun_FullMethodName:         Viewer,
	registryv1.RunService_EraseCaller_FullMethodName:    Admin,
	registryv1.RunService_ListApprovals_FullMethodName:  Viewer,
	registryv1.RunService_GetApproval_FullMethodName:    Viewer,
	registryv1.RunService_DecideApproval_FullMethodName: Approver,
	registryv1.RunService_UndoRuns_FullMethodName:       Approver,
	registryv1.RunService_SettleCall_FullMethodName:     Approver,
	registryv1.RunService_ConfirmCall_FullMethodName:    Caller,

	registryv1.AccessService_WhoAmI_FullMethodName:       AnyToken,
	registryv1.AccessService_CreateToken_FullMethodName:  Admin,
	registryv1.AccessService_ListTokens_FullMethodName:   Admin,
	registryv1.AccessService_RevokeToken_FullMethodName:  Admin,
	registryv1.AccessService_ListServices_FullMethodName: Viewer,
	registryv1.AccessService_ListAudit_FullMethodName:    Viewer,

	registryv1.AccessService_ListFailedDeliveries_FullMethodName: Viewer,
	registryv1.AccessService_RetryDelivery_FullMethodName:        Admin,
}

// forRuns is all that the token of an external agent's run may do. It cannot confirm its own calls.
var forRuns = map[string]bool{
	registryv1.AccessService_WhoAmI_FullMethodName: true,
	runnerv1.ToolService_ListTools_FullMethodName:  true,
	runnerv1.ToolService_CallTool_FullMethodName:   true,
}
