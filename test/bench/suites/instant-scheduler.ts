import { scheduler } from '../schedulers/net.js';
import { statusOf } from '../support/workload.js';

export default scheduler(async (target) => statusOf(target));
