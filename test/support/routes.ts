import { DATABUILD_ROUTES } from '../../services/databuild/routes/routes.js';
import { OWN_ROUTES } from '../../services/gateway/gateway.js';

export const MOUNTED = [DATABUILD_ROUTES];
export const ROUTES = [OWN_ROUTES, ...MOUNTED].flatMap(({ routes }) => routes);
export const ANSWERS = { ...(await OWN_ROUTES.answers()), ...(await DATABUILD_ROUTES.answers()) };
